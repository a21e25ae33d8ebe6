import pytest

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import config_text, load_settings
from glyphsmith.core.settings.schema import Settings


@pytest.mark.parametrize(
    ("text", "seconds"), [("120s", 120), ("90", 90), ("1.5m", 90), ("1h30m", 5400), ("2 min", 120)]
)
def test_durations(text, seconds):
    assert load_settings(None, {"time": text}).time == seconds


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("batchsize", "3", "Did you mean `batch_size`"),
        ("qqq", "3", "Choose from: .*data, "),
        ("time", "soon", "`time` cannot be 'soon': give a duration"),
        ("time", "0s", "greater than 0"),
        ("median_blur", "4", "odd number"),
        ("learning_rate", "nan", "finite"),
        ("device", "gpu", "cpu, cuda"),
    ],
)
def test_a_bad_setting_is_refused_with_a_remedy(key, value, message):
    with pytest.raises(RefusedError, match=message):
        load_settings(None, {key: value})


def test_overrides_win_and_yaml_leaves_text_alone(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("alphabet: 01234567\nlearning_rate: 1e-3\nheight: 48\nseed: 4\nsteps:\ndata: crops\n")
    settings = load_settings(config, {"seed": "5", "height": "auto"})
    assert settings == Settings(alphabet="01234567", learning_rate=0.001, seed=5, data=["crops"])


@pytest.mark.parametrize("alphabet", [" a'\"#:~", "~", "e\u0301\u00a0\u2028\x85", "01"])
def test_a_written_config_reads_back_the_same(tmp_path, alphabet):
    settings = Settings(alphabet=alphabet, data=["données 图"], time=1.5, learning_rate=1e-5)
    (tmp_path / "config.yaml").write_text(config_text(settings), encoding="utf-8")
    assert load_settings(tmp_path / "config.yaml", {}) == settings
    assert settings.alphabet == alphabet


@pytest.mark.parametrize(
    ("content", "message"), [("format_version: 2", "Upgrade"), ("- a", "key: value"), ("a: [", "not valid YAML")]
)
def test_a_bad_config_is_refused(tmp_path, content, message):
    (tmp_path / "config.yaml").write_text(content)
    with pytest.raises(RefusedError, match=message):
        load_settings(tmp_path / "config.yaml", {})
