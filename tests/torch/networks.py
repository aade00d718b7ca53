"""Models in plain PyTorch, for the tests."""

import torch
from torch import nn


class Transformer(nn.Module):
    def __init__(self, vocabulary=96, width=64, length=32, layers=2):
        super().__init__()
        self.shape = (vocabulary, length)
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Parameter(torch.randn(length, width) * 0.1)
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, layers)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens):
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.size(1), device=tokens.device)
        return self.head(self.layers(self.tokens(tokens) + self.positions, mask, is_causal=True)).flatten(
            0, 1
        )

    def batch(self, size):
        vocabulary, length = self.shape
        tokens = torch.randint(vocabulary, (size, length))
        return tokens, (tokens.flatten() + 1) % vocabulary


class ConvolutionalNet(nn.Sequential):
    def __init__(self, channels=8, side=16):
        super().__init__(
            *(nn.Conv2d(3, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels), nn.ReLU()),
            nn.MaxPool2d(2),
            nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1, bias=False),
            *(nn.BatchNorm2d(2 * channels), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(8 * channels, 3)),
        )
        self.side = side

    def batch(self, size):
        images = torch.randn(size, 3, self.side, self.side)
        return images, images.mean((2, 3)).argmax(1)


class ResidualBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut if stride > 1 else [])

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        y += self.downsample(x)
        return y.relu_()


class ResNet18(nn.Sequential):
    """With the names that published weights have."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.stem = nn.Sequential(nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
        for number, width in enumerate([64, 128, 256, 512], start=1):
            blocks = ResidualBlock(max(width // 2, 64), width), ResidualBlock(width, width)
            self.add_module(f"layer{number}", nn.Sequential(*blocks))
        self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.fc = nn.Linear(512, 1000)


def train_step(model, optimizer, inputs, targets):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(inputs), targets)
    loss.backward()
    optimizer.step()
    return loss.detach()
