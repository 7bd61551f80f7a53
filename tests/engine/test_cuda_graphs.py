import copy
from types import SimpleNamespace

import pytest
import torch
from support import recorder, train

from mmlt.engine.cuda_graphs import GraphedForward
from mmlt.models import ResNet32

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')


def twins(device='cuda'):
    """In double precision, so that cuDNN's choice of algorithm does not show."""
    plain = ResNet32(blocks_per_stage=1).to(device, torch.float64)
    graphed = copy.deepcopy(plain)
    graphed.forward = GraphedForward(graphed)
    return plain, graphed


def batches(*sizes, device='cuda'):
    return [torch.randn(size, 3, 8, 8, device=device, dtype=torch.float64) for size in sizes]


def assert_same(plain, graphed):
    torch.testing.assert_close(graphed.state_dict(), plain.state_dict())
    torch.testing.assert_close([p.grad for p in graphed.parameters()], [p.grad for p in plain.parameters()])


@gpu
@pytest.mark.parametrize('accumulate', [1, 2])
def test_replayed_steps_train_the_same_weights(accumulate):
    networks, data = twins(), batches(6, 6, 8, 5, 8, 8)
    for network in networks:
        optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
        for step, images in enumerate(data, start=1):
            (features,) = network(images)
            features.square().mean().backward()
            if step % accumulate == 0:
                optimizer.step()
                optimizer.zero_grad()
    assert 'Replay' in features.grad_fn.name()
    assert_same(*networks)


@gpu
def test_two_views_in_one_step_keep_their_own_gradients():
    networks, (first, second) = twins(), batches(8, 8)
    for network in networks:
        (network(first)[0] - 2 * network(second)[0]).square().mean().backward()
    assert_same(*networks)


@gpu
@pytest.mark.parametrize(
    'change',
    [
        lambda network: network.bn1.eval(),
        lambda network: network.conv1.requires_grad_(False),
        lambda network: network.layer1.register_forward_hook(lambda module, inputs, output: 2 * output),
    ],
)
def test_a_change_after_the_recording_takes_effect(change):
    networks, (first, second) = twins(), batches(8, 8)
    for network in networks:
        network(first)[0].mean().backward()
        change(network)
        network(second)[0].mean().backward()
    assert_same(*networks)


def replace_statistics(network):
    """As PreciseBNHook does."""
    network.bn1.running_mean = torch.ones_like(network.bn1.running_mean)


@gpu
def test_replaced_statistics_go_on_moving():
    networks, (first, second) = twins(), batches(8, 8)
    for network in networks:
        network(first)[0].mean().backward()
        replace_statistics(network)
        (features,) = network(second)
        features.mean().backward()
    assert 'Replay' in features.grad_fn.name()
    assert_same(*networks)


def test_a_recording_is_never_replayed_on_replaced_statistics(monkeypatch):
    monkeypatch.setattr('mmlt.engine.cuda_graphs._Recording', lambda *_: SimpleNamespace(awaits_backward=False))
    network, (images,) = twins('cpu')[1], batches(8, device='cpu')
    first = network.forward._recording_for(images)
    assert network.forward._recording_for(images) is first
    replace_statistics(network)
    assert network.forward._recording_for(images[:5]) is None
    second = network.forward._recording_for(images)
    assert second is not None and second is not first


def test_a_larger_batch_gets_its_own_recording(monkeypatch):
    monkeypatch.setattr('mmlt.engine.cuda_graphs._Recording', lambda *_: SimpleNamespace(awaits_backward=False))
    network, (small, large) = twins('cpu')[1], batches(4, 8, device='cpu')
    first = network.forward._recording_for(small)
    second = network.forward._recording_for(large)
    assert second is not None and second is not first
    assert network.forward._recording_for(small) is None


def test_a_copy_runs_its_own_weights():
    device = 'cuda' if torch.cuda.is_available() else 'cpu'
    (images,), graphed = batches(8, device=device), twins(device)[1]
    graphed(images)[0].mean().backward()
    clone = copy.deepcopy(graphed)
    torch.nn.init.zeros_(clone.conv1.weight)
    assert graphed(images)[0].any()
    assert not clone(images)[0].any()


@gpu
@pytest.mark.parametrize('precision', ['fp32', 'bf16', 'fp16'])
def test_the_runner_replays_our_backbones(cfg, precision):
    cfg.model.update(backbone=dict(type='ResNet32', blocks_per_stage=1), head=dict(in_channels=64))
    cfg.custom_hooks.append(dict(type='EMAHook', momentum=0.5, update_buffers=True))
    cfg.train_dataloader.update(pin_memory=True)
    runner = train(cfg, speed=dict(precision=precision), train_cfg=dict(max_epochs=15, val_interval=15))
    assert runner.model.backbone.forward._recording is not None
    assert recorder(runner).validations[-1]['metrics']['lt/top1'] > 90
