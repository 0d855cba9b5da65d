"""The proposal network: a small one-stage detector."""

from torch import Tensor, nn

from warmtrace.lab.train.networks.layers import (
    ResidualBlock,
    create_conv_block,
    create_head,
    upsample_features,
)

_CHANNELS = (32, 48, 96)  # at strides 4, 8 and 16


class ProposalModel(nn.Module):
    """Dense convolutions and ReLU only, which CPUs run near peak throughput in int8."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        c4, c8, c16 = _CHANNELS
        self.stage4 = nn.Sequential(
            create_conv_block(in_channels, c4, kernel=8, stride=4), create_conv_block(c4, c4)
        )
        self.stage8 = nn.Sequential(create_conv_block(c4, c8, stride=2), ResidualBlock(c8, c8))
        self.stage16 = nn.Sequential(
            create_conv_block(c8, c16, stride=2),
            ResidualBlock(c16, c16),
            create_conv_block(c16, c8, 1),
        )
        self.fuse8 = create_conv_block(c8, c8)
        self.reduce8 = create_conv_block(c8, c4, 1)
        self.fuse4 = create_conv_block(c4, c4)
        self.head = create_head(c4)

    def forward(self, planes: Tensor) -> Tensor:
        features4 = self.stage4(planes)
        features8 = self.stage8(features4)
        features8 = self.fuse8(features8 + upsample_features(self.stage16(features8)))
        features4 = self.fuse4(features4 + upsample_features(self.reduce8(features8)))
        return self.head(features4)
