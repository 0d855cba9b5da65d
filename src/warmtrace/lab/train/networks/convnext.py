"""The visible verifier: a ConvNeXt with a detection head."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

from warmtrace.lab.train.networks.layers import create_conv_block, create_head, upsample_features

_NECK_CHANNELS = 128


class _ChannelNorm(nn.LayerNorm):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, eps=1e-6)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _ConvNextBlock(nn.Module):
    def __init__(self, channels: int, drop_path_rate: float) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.norm = nn.LayerNorm(channels, eps=1e-6)
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(channels, 4 * channels), "fc2": nn.Linear(4 * channels, channels)}
        )
        self.gamma = nn.Parameter(torch.ones(channels))
        self.drop_path_rate = drop_path_rate

    def forward(self, features: Tensor) -> Tensor:
        residual = self.norm(self.conv_dw(features).permute(0, 2, 3, 1))
        residual = self.mlp["fc2"](functional.gelu(self.mlp["fc1"](residual))) * self.gamma
        if self.training and self.drop_path_rate:
            mask = torch.ones_like(residual[:, :1, :1, :1])
            residual = residual * functional.dropout(mask, self.drop_path_rate)
        return features + residual.to(features.dtype).permute(0, 3, 1, 2)


class ConvNextModel(nn.Module):
    """Three stages of ConvNeXt-T (Liu et al. 2022), with timm's names, on a 2x upsampled input."""

    def __init__(self) -> None:
        super().__init__()
        # From contrast, Cr and Cb.
        to_rgb = torch.tensor(
            [[0.8, 0.39, 0], [0.8, -0.2, -0.1], [0.8, 0, 0.49]]
        )  # from contrast, Cr and Cb
        self.to_rgb: Tensor
        self.register_buffer("to_rgb", to_rgb[..., None, None], persistent=False)
        self.stem = nn.Sequential(nn.Conv2d(3, 96, 4, 4), _ChannelNorm(96))
        self.stages = nn.ModuleList()
        for channels, depth, drop_path_rate in ((96, 3, 0.0), (192, 3, 0.05), (384, 9, 0.12)):
            downsample = [_ChannelNorm(channels // 2), nn.Conv2d(channels // 2, channels, 2, 2)]
            blocks = [_ConvNextBlock(channels, drop_path_rate) for _ in range(depth)]
            layers: OrderedDict[str, nn.Module] = OrderedDict(
                downsample=nn.Sequential(*downsample * (channels > 96)),
                blocks=nn.Sequential(*blocks),
            )
            self.stages.append(nn.Sequential(layers))
        width = _NECK_CHANNELS
        self.laterals = nn.ModuleList(
            nn.Sequential(_ChannelNorm(channels), nn.Conv2d(channels, width, stride, stride))
            for channels, stride in ((96, 2), (192, 1), (384, 1))
        )
        self.fuse8 = create_conv_block(width, width)
        self.fuse4 = nn.Sequential(create_conv_block(width, width), create_conv_block(width, width))
        self.head = create_head(width)

    def forward(self, planes: Tensor) -> Tensor:
        image = functional.conv2d(planes, self.to_rgb)
        features = self.stem(functional.interpolate(image, scale_factor=2.0, mode="bilinear"))
        laterals = []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            features = stage(features)
            laterals.append(lateral(features))
        features8 = self.fuse8(laterals[2])
        return self.head(self.fuse4(laterals[0] + laterals[1] + upsample_features(features8)))
