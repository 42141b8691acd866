import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from baselines.checkpoint import load_checkpoint, read_header, save_checkpoint
from baselines.convlstm.predictor import ConvLstm, ConvLstmConfig
from baselines.simvp.predictor import SimVp, SimVpConfig

PATH = Path("weights.safetensors")


def save(**config):
    model = ConvLstm(ConvLstmConfig(widths=(4,), **config))
    save_checkpoint(model, PATH, {}, half=False)
    return model


def rewrite(change):
    tensors, header = (
        {key: each.clone() for key, each in load_file(PATH).items()},
        read_header(PATH),
    )
    change(tensors, header)
    save_file(tensors, PATH, {"vidbench": json.dumps(header)})


def test_a_checkpoint_rebuilds_its_model():
    model, context = save(patch=2), torch.rand(1, 10, 1, 8, 8)
    torch.testing.assert_close(load_checkpoint(ConvLstm, PATH)(context, 2), model(context, 2))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: PATH.write_bytes(PATH.read_bytes()[:10_000]), "not a whole safetensors"),
        (
            lambda: torch.save(ConvLstm(ConvLstmConfig(widths=(1,))), PATH),
            "not a whole safetensors",
        ),
        (lambda: save_file({"a": torch.ones(1)}, PATH), "no configuration"),
        (
            lambda: rewrite(lambda tensors, _: tensors.update(z=tensors.pop("head.weight"))),
            "lacks head.weight",
        ),
        (lambda: rewrite(lambda _, header: header["config"].update(kernel=3)), "has the shape"),
        (lambda: rewrite(lambda _, header: header.update(format_version=2)), "upgrade"),
        (lambda: save(channels=3), "another data set"),
        (lambda: save(past=12), "reads 12 frames"),
        (
            lambda: save_checkpoint(
                SimVp(SimVpConfig(frame_width=2, translator_width=4)), PATH, {}, True
            ),
            "holds a simvp",
        ),
    ],
)
def test_a_bad_checkpoint_is_refused(vidbench, damage, message):
    save()
    damage()
    assert vidbench("evaluate", "--model", "convlstm", "--weights", PATH).refused(
        PATH.name, message
    )
