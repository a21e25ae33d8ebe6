"""Export a network of fast-plate-ocr with untrained weights, which take as long to run as trained ones.

    python benchmarks/plate_peer.py cct_xs_v1.yaml FOLDER

The first argument is a file from that project's models/ folder. Run this in an environment of its own,
with "fast-plate-ocr[train,onnx]". speed.py then takes FOLDER as --plate-peer.
"""

import argparse
import json
import string
from pathlib import Path

# The input of its published global models.
PLATES = {
    "max_plate_slots": 9,
    "alphabet": string.digits + string.ascii_uppercase + "_",
    "pad_char": "_",
    "img_height": 64,
    "img_width": 128,
    "image_color_mode": "rgb",
}


def main() -> None:
    import tensorflow as tf
    from fast_plate_ocr.cli.export import export_onnx
    from fast_plate_ocr.train.model.config import PlateConfig
    from fast_plate_ocr.train.model.model_builders import build_model
    from fast_plate_ocr.train.model.model_schema import load_model_config_from_yaml

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("network", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    # TensorFlow's own form uses Erfc, which ONNX lacks. ONNX Runtime fuses this one.
    tf.nn.gelu = lambda x, approximate: 0.5 * x * (1 + tf.math.erf(x / 2**0.5))
    plates = PlateConfig(**PLATES)
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "plates.yaml").write_text(json.dumps(PLATES), encoding="utf-8")
    model = build_model(load_model_config_from_yaml(options.network), plates)
    export_onnx(model, plates, options.folder / "model.onnx", simplify=True, dynamic_batch=True)


if __name__ == "__main__":
    main()
