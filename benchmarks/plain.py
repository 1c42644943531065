"""The yardstick: MINE and its variants one fit at a time, in ordinary PyTorch."""

import math

import torch
from torch import nn
from torch.nn.functional import softplus


def log_mean_exp(values):
    return values.logsumexp(0) - math.log(len(values))


def plain_fit(x, y, variant="mine", clip=2.0, penalty=0.25, batch_fraction=0.1, device="cpu"):
    """The best held-out value. With the defaults this is the `paper` recipe."""
    x, y = (torch.as_tensor(side, dtype=torch.float32, device=device) for side in (x, y))
    half, batch = len(x) // 2, round(batch_fraction * len(x))
    network = nn.Sequential(
        *(nn.Linear(x.shape[1] + y.shape[1], 100), nn.ELU()),
        *(nn.Linear(100, 100), nn.ELU()),
        *(nn.Linear(100, 100), nn.ELU()),
        nn.Linear(100, 1),
    ).to(device)
    adam = torch.optim.Adam(network.parameters(), lr=1e-3)

    def loss_and_estimate(x, y):
        shuffled = x[torch.randperm(len(x), device=device)]
        pairs = torch.cat([torch.cat([x, y], 1), torch.cat([shuffled, y], 1)])
        joint, product = network(pairs).squeeze(1).chunk(2)
        clipped = product.clamp(-clip, clip) if "smile" in variant else product
        estimate = joint.mean() - log_mean_exp(clipped)
        if variant == "smile":
            return softplus(-joint).mean() + softplus(product).mean(), estimate
        drift = penalty * log_mean_exp(product) ** 2 if "remine" in variant else 0
        return drift - estimate, estimate

    best, best_epoch, reported = -math.inf, 0, math.nan
    for epoch in range(1000):
        for rows in torch.randperm(half, device=device)[: half // batch * batch].view(-1, batch):
            adam.zero_grad()
            loss_and_estimate(x[rows], y[rows])[0].backward()
            adam.step()
        with torch.no_grad():
            loss, estimate = (value.item() for value in loss_and_estimate(x[half:], y[half:]))
        if (merit := -loss if "smile" in variant else estimate) > best:
            best, best_epoch, reported = merit, epoch, estimate
        elif epoch - best_epoch >= 10:
            break
    return reported
