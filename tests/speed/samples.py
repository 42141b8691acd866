"""The memory that 100 samples of BAIR-shaped clips take, against one."""

from pathlib import Path

import numpy as np

from benchmark.cli import main
from tests.speed.processes import run, scratch_folder
from tests.speed.timing import report
from tests.support import noisy_pair, write_folders

CLIPS, SAMPLES = 256, 100
METRICS = "psnr,crps,fvd,kvd"


def memory():
    rows = []
    with scratch_folder():
        guess, truth = noisy_pair((CLIPS, 16, 3, 64, 64))
        write_folders("videos", truth)
        Path("own.toml").write_text('data = "videos"\ncontext = 1\nsteps = 15\nsize = 64')
        run("prepare", "--protocol", "own.toml")
        np.save("1.npy", guess[:, 1:])
        with Path(f"{SAMPLES}.npy").open("wb") as file:
            header = {"descr": "|u1", "fortran_order": False}
            shape = CLIPS, SAMPLES, *guess[0, 1:].shape
            np.lib.format.write_array_header_1_0(file, header | {"shape": shape})
            for clip in guess:
                file.write(clip[1:].tobytes() * SAMPLES)
        commands = {"score": "--predictions {}.npy", "evaluate": "--model copy_last --no-cost"}
        for command, flags in commands.items():
            line = f"{command} {flags} --protocol own.toml --metrics {METRICS} --samples {{}}"
            one, many = (run(*line.format(k, k).split(), module=__name__) for k in (1, SAMPLES))
            rows.append(
                {
                    "Command": f"`{command} --metrics {METRICS}`",
                    "Peak MB": f"{one.megabytes:,.0f} → {many.megabytes:,.0f}",
                    "Memory": f"{many.megabytes / one.megabytes:.2f}x",
                }
            )
    report(f"From 1 to {SAMPLES} samples of {CLIPS} clips of 15 colour frames of 64x64", rows)


if __name__ == "__main__":
    # I3D would take hours on a CPU, and its own memory would flatter the ratio. So 400 of a clip's
    # values stand for its features.
    from benchmark.metrics import fvd_features

    fvd_features.network = lambda *_: main
    fvd_features.features = lambda clips, _: clips[:, -1].flatten(1)[:, :400].float()
    main()
