"""Building blocks of both networks."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

# A low prior logit, no center offset, and the log size in cells of a box of about 12x18 px.
_HEAD_BIAS = (-6.0, 0.0, 0.0, 1.1, 1.5)


def create_conv_block(
    in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1
) -> nn.Sequential:
    """Convolution, batch norm and ReLU."""
    padding = (kernel - stride + 1) // 2
    convolution = nn.Conv2d(in_channels, out_channels, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


def create_head(in_channels: int) -> nn.Conv2d:
    """For each cell: a person logit, the center offset and the log size, both in cells."""
    head = nn.Conv2d(in_channels, len(_HEAD_BIAS), 1)
    head.weight.data *= 0.1
    head.bias = nn.Parameter(torch.tensor(_HEAD_BIAS))
    return head


def upsample_features(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class ResidualBlock(nn.Module):
    """Has a stride of 2 where the channel count changes."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        stride = 1 if in_channels == out_channels else 2
        self.first = create_conv_block(in_channels, out_channels, stride=stride)
        self.second = create_conv_block(out_channels, out_channels)[:2]
        self.skip: nn.Module = nn.Identity()
        if stride == 2:
            self.skip = create_conv_block(in_channels, out_channels, 1, stride)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.skip(features) + self.second(self.first(features)))


def iterate_conv_blocks(
    model: nn.Module,
) -> Iterator[tuple[str, nn.Sequential, nn.Conv2d, nn.BatchNorm2d]]:
    """Yield each convolution that a batch norm follows, with its block and the block's name."""
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Sequential):
            match list(module):
                case [nn.Conv2d() as convolution, nn.BatchNorm2d() as norm, *_]:
                    yield name, module, convolution, norm
