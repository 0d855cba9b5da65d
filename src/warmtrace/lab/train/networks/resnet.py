"""The thermal verifier: five blocks of ResNet-18 (He et al. 2016) with a detection head."""

from itertools import pairwise

from torch import Tensor, nn

from warmtrace.lab.train.networks.layers import (
    ResidualBlock,
    create_conv_block,
    create_head,
    upsample_features,
)

_STAGE_CHANNELS = ((64, 64, 64), (64, 128, 128), (128, 256))  # at strides 4, 8 and 16


class ResNetModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = create_conv_block(1, 64, kernel=7, stride=2)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.stages = nn.ModuleList(
            nn.Sequential(*(ResidualBlock(*pair) for pair in pairwise(channels)))
            for channels in _STAGE_CHANNELS
        )
        self.reduce16 = create_conv_block(256, 128, 1)
        self.fuse8 = create_conv_block(128, 128)
        self.reduce8 = create_conv_block(128, 64, 1)
        self.fuse4 = create_conv_block(64, 64)
        self.head = create_head(64)

    def forward(self, planes: Tensor) -> Tensor:
        features4 = self.stages[0](self.pool(self.stem(planes)))
        features8 = self.stages[1](features4)
        features16 = self.reduce16(self.stages[2](features8))
        features8 = self.fuse8(features8 + upsample_features(features16))
        features4 = self.fuse4(features4 + upsample_features(self.reduce8(features8)))
        return self.head(features4)
