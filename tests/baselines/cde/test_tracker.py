import gc

import pytest
import torch

from baselines.cde.streaming import Streaming
from baselines.cde.tracker import Tracker, with_others


def video(length, size=(13, 18)):
    return torch.rand(length, 3, *size, generator=torch.Generator().manual_seed(1))


def labels_of(*ids):
    labels = torch.zeros(13, 18, dtype=torch.int64)
    for place, each in enumerate(ids):
        labels[2:9, 3 * place : 3 * place + 3] = each
    return labels


def logits_of(model, frames, labels, ids, together):
    masks = with_others(labels[None], torch.tensor([ids]))
    track, logits = model.begin(masks, frames[None, :1], None), []
    for part in frames[1:].split(together):
        track, found = model.advance(track, part[None], None)
        logits.append(found[0])
    return torch.cat(logits, 1)


@pytest.mark.parametrize(
    "variant",
    [{}, {"steps": 2, "solved_scales": 1}, {"dynamics": "official", "field_reads_value": True}],
    ids=str,
)
def test_frame_by_frame_equals_all_at_once(untrained, variant):
    model, frames, labels = untrained(Tracker, **variant), video(6), labels_of(1, 2)
    alone, whole = (logits_of(model, frames, labels, [1, 2], each) for each in (1, 5))
    torch.testing.assert_close(alone, whole)
    assert not torch.allclose(whole[0], whole[1], atol=1e-4)


def test_any_ids_in_any_number_go_to_the_highest_logit(untrained):
    model, frames, ids = untrained(Tracker), video(4), [3, 7, 9, 40, 200]
    labels = labels_of(*ids)
    first, *later = Streaming(model)(frames, {0: labels})
    logits = logits_of(model, frames, labels, ids, 1)
    expected = torch.tensor(ids)[logits.argmax(0)] * (logits.amax(0) > 0)
    assert torch.equal(first, labels)
    assert torch.equal(torch.stack(later), expected)
    assert len(expected.unique()) > 2


def test_a_late_object_is_followed_from_its_frame_and_one_given_again_starts_afresh(untrained):
    model, frames = Streaming(untrained(Tracker)), video(7)
    late = torch.stack(list(model(frames, {1: labels_of(1), 3: labels_of(0, 0, 2)})))
    assert not late[0].any()
    assert [bool((each == 2).any()) for each in late] == [False] * 3 + [True] * 4
    assert (late[4:] == 1).any()
    again = list(model(frames, {0: labels_of(1), 3: labels_of(0, 1)}))
    afresh = list(model(frames[3:], {0: labels_of(0, 1)}))
    assert torch.equal(torch.stack(again[3:]), torch.stack(afresh))


def test_an_empty_first_mask_gives_empty_masks(untrained):
    masks = Streaming(untrained(Tracker))(video(3), {0: labels_of()})
    assert torch.equal(torch.stack(list(masks)), torch.zeros(3, 13, 18, dtype=torch.int64))


def test_it_reads_no_frame_ahead_and_holds_no_more_as_the_video_goes_on(untrained):
    read, held = [], []

    def frames():
        while True:
            read.append(None)
            yield video(1)[0]

    masks = Streaming(untrained(Tracker))(frames(), {0: labels_of(1, 2)})
    for count, _ in zip(range(1, 31), masks, strict=False):
        assert len(read) == count
        if count in (5, 30):
            tensors = (each for each in gc.get_objects() if type(each) is torch.Tensor)
            held.append(sum(each.untyped_storage().nbytes() for each in tensors))
    assert held[1] <= held[0]
    assert torch.is_grad_enabled()
