"""A trained network's first weights for classes that it has not had, fitted on the features of a few images.

A short training at a low rate would not get them far from zero.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from archfront.training.network import Network

CLASS_IMAGES, NEW_IMAGES, OTHER_IMAGES = 40, 400, 200
RIDGE, SMOOTHING = 0.02, 0.05


def imprint(network: Network, classes: Sequence[int], images: Tensor, targets: Tensor, dtype: torch.dtype) -> None:
    task, dense = network.graph.task, [module for module in network.nodes if isinstance(module, nn.Linear)][-1]
    order = np.random.default_rng(0).permutation(len(images))
    has = task.indicators(targets.cpu().numpy()[order], dense.out_features)[:, classes]
    each = int(np.clip(NEW_IMAGES / len(classes), 2, CLASS_IMAGES))
    rows = torch.from_numpy(np.union1d(order[:OTHER_IMAGES], order[(has & (has.cumsum(0) <= each)).any(1)]))
    batches = images[rows := rows.to(images.device)].split(network.eval().batch_images)
    features = torch.cat([network.predicted(batch, dtype)[1] for batch in batches])
    mean, scale = features.mean(0), 1 / (features.var(0, correction=0).sum().sqrt() + 1e-6)
    standard, logits, columns = (features - mean) * scale, dense(features).detach(), rows.new_tensor(classes)
    fitted = features.new_zeros(len(classes), len(mean) + 1, requires_grad=True)
    optimizer = torch.optim.LBFGS([fitted], max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        answers = task.questions(logits.index_copy(1, columns, F.linear(standard, fitted[:, :-1], fitted[:, -1])))
        total = F.cross_entropy(answers, targets[rows].flatten().long(), reduction="sum", label_smoothing=SMOOTHING)
        (total := total + RIDGE * fitted[:, :-1].square().sum()).backward()
        return total

    optimizer.step(loss)
    with torch.no_grad():
        dense.weight[columns] = weight = fitted[:, :-1] * scale
        dense.bias[columns] = fitted[:, -1] - weight @ mean
