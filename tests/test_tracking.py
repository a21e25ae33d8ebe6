"""From the regions of many frames to one event for each text."""

import pickle

import numpy as np
import pytest
from crops import scene

from glyphsmith.document.page import Region
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.tracking.tracker import Tracker

PICTURE = np.zeros((480, 640, 3), np.uint8)


def seen(text, x=300, y=200, confidence=0.95):
    return Region(text, confidence, tuple(map(tuple, Rectangle(x, y, 80, 20, 0).corners().tolist())))


def events_of(frames, rate=25, by_characters=True):
    """Each with the frame at which it came, or None for the end."""
    tracker, events = Tracker(by_characters), []
    for number, regions in enumerate(frames):
        events += [(number, event) for event, _ in tracker.update(number / rate, regions, PICTURE)]
    return events + [(None, event) for event, _ in tracker.finish()]


def texts_of(frames, **options):
    return [event.text for _, event in events_of(frames, **options)]


def test_a_passing_text_gives_one_event_a_second_after_it_has_left_though_it_was_hidden_for_a_while():
    frames = [[] if 10 <= at < 22 else [seen("AB1234", 60 + 15 * at)] for at in range(30)]
    ((number, event),) = events_of([[]] * 5 + frames + [[]] * 40)
    assert (event.text, event.frames, event.start, event.end) == ("AB1234", 18, 5 / 25, 34 / 25)
    assert number in (59, 60)
    assert event.confidence == pytest.approx(0.95)


def test_frames_vote_on_each_character_unless_the_text_must_be_one_that_was_read():
    frames = [[seen(text, confidence=0.4)] for text in ("XB1234", "AB1Z34", "AB123", "AB12034", "A81234") * 2]
    assert texts_of(frames) == ["AB1234"]
    assert texts_of(frames, by_characters=False) == ["XB1234"]
    ((_, event),) = events_of([[seen(text, confidence=0.8)] for text in ("AB", "AB", "AC", "AB")])
    assert (event.text, event.confidence) == ("AB", pytest.approx(0.75 * 0.8))


def test_a_close_vote_goes_to_what_the_frames_show():
    picture = np.asarray(scene([("AB1234", (300, 200, 0))], size=(640, 480), type_size=20).convert("RGB"))
    tracker = Tracker.for_model(ModelFile("mini"), whole=True)
    for number, text in enumerate(["AB1284", "AB1234", "AB1284"] * 3):
        tracker.update(number / 25, [seen(text, confidence=0.4)], picture)
    assert [event.text for event, _ in tracker.finish()] == ["AB1234"]


def test_texts_that_cross_or_follow_closely_stay_apart():
    crossing = [[seen("AB1234", 100 + 14 * at), seen("XY9870", 520 - 14 * at, 210)] for at in range(30)]
    assert sorted((event.text, event.frames) for _, event in events_of(crossing)) == [("AB1234", 30), ("XY9870", 30)]
    queue = [[seen(text, 300 + 3 * at)] for text in ("AB1234", "XY9870") for at in range(20)]
    assert texts_of(queue) == ["AB1234", "XY9870"]


@pytest.mark.parametrize("rate", [1, 3, 10, 60])
@pytest.mark.parametrize("spacing", [250, 700])
@pytest.mark.parametrize("texts", [["SN20482", "SN20483", "SN20484", "SN20485"], ["LOT4825"] * 4, ["7"] * 4])
def test_each_item_on_a_conveyor_is_an_event_of_its_own_however_alike_they_read(rate, spacing, texts):
    speed = min(100 * rate, 600)
    places = (speed * number / rate - spacing * np.arange(4) for number in range(rate * 3000 // speed))
    frames = [[seen(text, x) for text, x in zip(texts, xs, strict=True) if 45 < x < 595] for xs in places]
    events = [event for _, event in events_of(frames, rate)]
    assert [event.text for event in events] == texts
    assert all(350 < speed * (event.end - event.start) < 550 for event in events)


@pytest.mark.parametrize("rate", [0.1, 1, 25])
def test_a_text_in_a_shaking_picture_is_one_event_though_a_frame_misses_or_misreads_it(rate):
    frames = [[seen("AB1234", x)] for x in (250, 300, 350, 260, 330, 330, 330, 330, 330, 240, 300)]
    frames[5], frames[7] = [], [seen("A81234", 330, confidence=0.7)]
    assert texts_of(frames, rate=rate) == ["AB1234"]


@pytest.mark.parametrize("rate", [2, 8, 240])
def test_a_text_that_is_sure_in_two_frames_or_doubtful_for_long_is_an_event_at_any_rate(rate):
    for frames in ([[seen("AB1234")]] * 2, [[seen("AB1234", confidence=0.02)]] * rate):
        assert texts_of([[]] * 20 + frames + [[]], rate=rate) == ["AB1234"]


def test_a_frame_of_a_screen_recording_stands_until_the_next():
    tracker, events = Tracker(by_characters=True), []
    for seconds, text in ((0, "00416"), (0.04, "00417"), (5, "00477"), (5.04, "00418"), (9, "00419"), (12, "00419")):
        events += tracker.update(seconds, [seen(text)], PICTURE)
    assert [event.text for event, _ in events + tracker.finish()] == ["00417", "00418", "00419"]
    assert (tracker.glimpses.count, *tracker.glimpses.latest) == (2, "00416", "00477")


def test_a_text_that_waits_at_the_edge_does_not_outvote_its_whole_self():
    frames = [[seen("1234", 40)]] * 30 + [[seen("AB1234", 60 + 20 * at)] for at in range(8)]
    assert texts_of(frames) == ["AB1234"]


@pytest.mark.parametrize("rate", [1, 5, 25])
def test_a_fixed_display_gives_an_event_whenever_it_changes(rate):
    events = events_of([[seen(text)] for text in ("00417", "00418", "00417") for _ in range(3 * rate)], rate)
    assert [(event.text, event.start, event.frames) for _, event in events] == [
        ("00417", 0, 3 * rate),
        ("00418", 3, 3 * rate),
        ("00417", 6, 3 * rate),
    ]
    assert events[0][0] <= 5 * rate


def test_a_display_that_runs_gives_the_values_at_which_it_rests():
    running = [[seen(f"{value:04}")] for value in range(7, 2100, 7)]
    assert texts_of([[seen("0000")]] * 25 + running + [[seen("2104")]] * 25) == ["0000", "2104"]


def test_a_flickering_reading_is_no_change_and_a_flash_is_no_event():
    rng = np.random.default_rng(0)
    doubtful = [[seen(rng.choice(["AB1234", "AB1234", "A81234"]).item(), confidence=0.45)] for _ in range(500)]
    assert texts_of(doubtful) == ["AB1234"]
    assert texts_of([[]] * 20 + [[seen("7", confidence=0.6)]] * 2 + [[]] * 40) == []


def test_a_text_that_stays_in_view_takes_no_more_room_as_time_goes_on():
    tracker, rng, sizes = Tracker(by_characters=True), np.random.default_rng(0), []
    for number in range(1500):
        tracker.update(number / 25, [seen(f"AB{rng.integers(10**6)}", confidence=0.2)], PICTURE)
        sizes.append(len(pickle.dumps(tracker)) if number % 10 == 0 else 0)
    assert max(sizes[1000:]) < 1.2 * max(sizes[:500])
