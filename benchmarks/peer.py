"""What a user would write without archfront: fine-tune a MobileNetV3 on PHOTOS/train until the time is up.

python benchmarks/peer.py PHOTOS SECONDS SEED
"""

import json
import sys
import time

import psutil
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

SIDE, BATCH, RATE, WARMUP = 160, 32, 1e-3, 0.1
TESTING_SHARE = 0.3  # of the time that an image takes in training

started = psutil.Process().create_time()
photos, budget = sys.argv[1], float(sys.argv[2])
torch.manual_seed(int(sys.argv[3]))


def decoded(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    folder = ImageFolder(f"{photos}/{split}", v2.Compose([v2.Resize((SIDE, SIDE)), v2.PILToTensor()]))
    return torch.stack([image for image, _ in folder]), torch.tensor(folder.targets)


def logits(images: torch.Tensor) -> torch.Tensor:
    pixels = v2.functional.normalize(images / 255, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
    return network(pixels.contiguous(memory_format=torch.channels_last))


(images, labels), (test_images, test_labels) = decoded("train"), decoded("test")
network = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True)
network.reset_classifier(int(labels.max()) + 1)  # timm's own initialisation gives a few classes huge logits
optimizer = torch.optim.AdamW(network.to(memory_format=torch.channels_last).parameters(), fused=True)
varied = v2.Compose([v2.RandomCrop(SIDE, padding=SIDE // 16, padding_mode="reflect"), v2.RandomHorizontalFlip()])
began, seen, progress = time.time(), 0, 0.0
while progress < 1:
    rows = torch.randperm(len(images))[:BATCH]
    optimizer.param_groups[0]["lr"] = RATE * min(progress / WARMUP, (1 - progress) / (1 - WARMUP))
    batch = torch.stack([*map(varied, images[rows])])
    torch.nn.functional.cross_entropy(logits(batch), labels[rows], label_smoothing=0.1).backward()
    optimizer.step()
    optimizer.zero_grad()
    seen, spent = seen + BATCH, time.time() - began
    # Its first steps are slow, so the test is priced by ten at least.
    testing = TESTING_SHARE * len(test_images) * spent / max(seen, 10 * BATCH)
    progress = spent / max(started + budget - began - testing, 1e-3)

network.eval()
with torch.inference_mode():
    wrong = torch.cat([logits(part).argmax(1) for part in test_images.split(BATCH)]) != test_labels
print(json.dumps({"error": round(wrong.float().mean().item(), 4), "seconds": round(time.time() - started, 1)}))
