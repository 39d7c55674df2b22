import torch

from sightloop.adapter.training.specialist.muon import Muon


def test_it_steps_as_pytorchs_own_does():
    torch.manual_seed(0)
    ours = torch.randn(16, 8, 3, 3).contiguous(memory_format=torch.channels_last)
    start, theirs = ours.flatten(1).clone(), ours.flatten(1).clone()
    options = {"lr": torch.tensor(0.02), "momentum": 0.9, "weight_decay": 0.05}
    optimisers = Muon([ours], **options), torch.optim.Muon([theirs], ns_steps=4, **options)
    for _ in range(3):
        ours.grad = torch.randn_like(ours)
        theirs.grad = ours.grad.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * (theirs - start).norm()
