"""One rank of a torchrun job: ddp_trainer.py DATASET RESULTS_FOLDER."""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import feedline
from feedline import ops

augment = [ops.RandomResizedCrop(8), ops.RandomHorizontalFlip(), ops.ToDtype("float32", scale=True)]
loader = feedline.Loader(
    sys.argv[1], 4, ops={"image": augment}, shuffle=True, shard=True, with_index=True,
    framework="torch",
)  # fmt: skip
dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3 * 8 * 8, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

epochs, losses = [], []
for _ in range(3):
    epochs.append([])
    for batch in loader:
        loss = torch.nn.functional.cross_entropy(model(batch["image"].flatten(1)), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        epochs[-1] += batch["__index__"].tolist()
        losses.append(loss.item())

whole_job = feedline.Loader(sys.argv[1], 4, shard=dist.group.WORLD)
assert len(whole_job) == len(loader)
result = {"epochs": epochs, "losses": losses, "weights": model.module.weight.tolist()}
Path(sys.argv[2], f"{dist.get_rank()}.json").write_text(json.dumps(result))
dist.barrier()
dist.destroy_process_group()
