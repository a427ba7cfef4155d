"""Two processes train a compiled transformer under DistributedDataParallel, over loopback."""

import copy
import datetime
import os

import pytest

import ferrule

pytestmark = pytest.mark.cpu_only
torch = pytest.importorskip("torch")

from test_torch_compile import Transformer, assert_close  # noqa: E402

STEPS = 5


def train(model, tokens):
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.3), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = model(tokens)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def worker(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    torch.distributed.init_process_group(
        "gloo", f"file://{store}", datetime.timedelta(minutes=4), world_size=2, rank=rank
    )
    torch.manual_seed(0)
    model, tokens = Transformer(20_000), torch.randint(11, (4, 6))
    alone = copy.deepcopy(model)
    # PyTorch cuts the graph where a bucket is full, and its gradients can be sent.
    shared = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
    compiled = torch.compile(shared, backend="ferrule", options={"strict": True})
    losses = train(compiled, tokens[2 * rank : 2 * rank + 2])
    assert ferrule.stats()["compiles"] > 2 and losses[-1] < losses[0]
    train(alone, tokens)
    assert_close(model.state_dict(), alone.state_dict())
    torch.distributed.destroy_process_group()


def test_two_processes_train_as_one(tmp_path):
    torch.multiprocessing.spawn(worker, (tmp_path / "store",), nprocs=2)
