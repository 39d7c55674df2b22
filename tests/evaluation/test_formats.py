"""The same boxes, as each tool writes them."""

import shutil
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightloop.core.coco import coco_json
from sightloop.core.errors import InputError
from sightloop.core.types import Region
from sightloop.evaluation.labels import read_labels

SIZE, LENGTH = (200, 100), 7
BOXES = {0: [(10, 20, 30, 60)], 2: [], 4: [(0, 5, 50, 100), (60, 10, 80, 30)], 6: [(1, 2, 3, 4)]}


def coco(folder, frames):
    images = [
        (at + 1, f"frame_{index:06d}.PNG", SIZE, [Region(b, 0, 1) for b in boxes])
        for at, (index, boxes) in enumerate(frames.items())
    ]
    (folder / "labels").write_bytes(coco_json("", images, ["Person"]))


def mot(folder, frames, tail=",1,1,-1", separator=",", head=""):
    rows = [f"{at + 1},1,{a},{b},{c - a},{d - b}{tail}" for at, boxes in frames.items() for a, b, c, d in boxes]
    (folder / "labels").write_text(head + "\r\n".join(rows).replace(",", separator) + "\r\n\r\n", "utf-8-sig")


def corners(box):
    return 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)


def cvat_images(folder, frames):
    images = (
        f'<image id="{at}" name="frame_{at:06d}" width="200" height="100">'
        + "".join(f'<box label="PERSON" {corners(box)}/>' for box in boxes)
        + "</image>"
        for at, boxes in frames.items()
    )
    (folder / "labels").write_text(f"<annotations>{''.join(images)}</annotations>", "utf-16")


def cvat_video(folder, frames):
    tracks = (
        f'<track label="person"><box frame="{at}" outside="0" {corners(box)}/>'
        f'<box frame="{at + 1}" outside="1" {corners(box)}/></track>'
        for at, boxes in frames.items()
        for box in boxes
    )
    (folder / "labels").write_text(f"<annotations>{''.join(tracks)}</annotations>")


def yolo(folder, frames, row=lambda a, b, c, d: [(a + c) / 2, (b + d) / 2, c - a, d - b]):
    (folder / "labels" / "train").mkdir(parents=True, exist_ok=True)
    (folder / "data.yaml").write_text("names:\n  0: dog\n  1: Person")
    for at, boxes in frames.items():
        rows = (" ".join(map(str, [1, *row(a / 200, b / 100, c / 200, d / 100)])) for a, b, c, d in boxes)
        (folder / "labels" / "train" / f"cam2_{at:04d}.txt").write_text("\n".join(rows))


def read(folder, classes=("person",)):
    labels = read_labels(folder / "labels", classes, lambda: [SIZE] * LENGTH).regions
    return {
        at: [tuple(round(side, 4) for side in each.box) for each in regions if each.label]
        for at, regions in labels.items()
    }


@pytest.mark.parametrize(
    ("write", "form"),
    [
        (coco, {}),
        (mot, {}),
        (mot, {"tail": ",1,-1,-1,-1"}),
        (mot, {"tail": "", "separator": "; ", "head": "frame;id;x;y;w;h\n"}),
        (mot, {"separator": "\t"}),
        (cvat_images, {}),
        (cvat_video, {}),
        (yolo, {}),
        (yolo, {"row": lambda a, b, c, d: [(a + c) / 2, (b + d) / 2, c - a, d - b, 0.9]}),
        (yolo, {"row": lambda a, b, c, d: [a, b, c, b, c, 1.002 if d == 1 else d]}),
    ],
)
def test_every_format_gives_the_same_frames_and_boxes(tmp_path, write, form):
    write(tmp_path, BOXES, **form)
    assert read(tmp_path) == BOXES


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("write", "name"),
    [(coco, "annotations/instances_default.json"), (mot, "gt/gt.txt"), (cvat_video, "annotations.xml"), (yolo, "obj")],
)
def test_an_export_is_read_whole_whether_zipped_or_unpacked(tmp_path, write, name, is_zipped):
    (export := tmp_path / "export").mkdir()
    write(export, BOXES)
    (export / name).parent.mkdir(exist_ok=True)
    (export / "labels").rename(export / name)
    (export / "__MACOSX").mkdir()
    (export / "__MACOSX" / "annotations.xml").write_text("rubbish")
    shutil.move(shutil.make_archive(export, "zip", export) if is_zipped else export, tmp_path / "labels")
    assert read(tmp_path) == BOXES


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"train/a.json": "{}", "valid/a.json": "{}"}, "several label files.*train/a.json, valid/a.json"),
        ({"gt.txt": "1,2"}, r"labels/gt\.txt, line 1|labels no object"),
        ({"picture.png": ""}, "holds no labels"),
    ],
)
def test_a_bad_archive_is_named_by_its_own_path(tmp_path, members, message):
    with zipfile.ZipFile(tmp_path / "labels", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path)
    assert str(refusal.value).startswith(str(tmp_path / "labels"))


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ('box xtl="10" ytl="40" xbr="50" ybr="50" rotation="90.0"', (25, 25, 35, 65)),
        ('box xtl="10" ytl="10" xbr="30" ybr="30" rotation="45"', (5.8579, 5.8579, 34.1421, 34.1421)),
        ('ellipse cx="20" cy="20" rx="10" ry="10" rotation="45"', (10, 10, 30, 30)),
        ('mask rle="0, 12" left="10" top="20" width="3" height="4"', (10, 20, 13, 24)),
    ],
)
def test_each_cvat_shape_becomes_the_upright_box_around_it(tmp_path, shape, box):
    image = f'<image id="0" name="a.jpg" width="200" height="100"><{shape} label="person"/></image>'
    (tmp_path / "labels").write_text(f"<annotations>{image}</annotations>")
    assert read(tmp_path) == {0: [box]}


@pytest.mark.parametrize(
    ("names", "frames"),
    [(["frame_0001.jpg", "frame_0002.jpg"], [0, 1]), (["0001.jpg", "0004.jpg", "0007.jpg"], [0, 3, 6])],
)
def test_pictures_that_were_uploaded_to_cvat_keep_their_frames(tmp_path, names, frames):
    box = f'<box label="person" {corners((1, 2, 3, 4))}/>'
    images = (f'<image id="{at}" name="{name}" width="200" height="100">{box}</image>' for at, name in enumerate(names))
    (tmp_path / "labels").write_text(f"<annotations>{''.join(images)}</annotations>")
    assert list(read(tmp_path)) == frames


def test_pictures_that_ffmpeg_numbered_from_1_are_read_rightly_or_refused(tmp_path):
    yolo(tmp_path, {index + 1: boxes for index, boxes in BOXES.items()})
    assert read(tmp_path) == BOXES
    (tmp_path / "labels" / "train" / f"cam2_{LENGTH:04d}.txt").unlink()
    with pytest.raises(InputError, match="first frame or its second"):
        read(tmp_path)


box = st.tuples(*[st.integers(0, 49)] * 2, *[st.integers(50, 100)] * 2)


@given(
    st.lists(st.lists(box, min_size=1, max_size=3), min_size=LENGTH, max_size=LENGTH),
    st.sampled_from([coco, mot, cvat_images, cvat_video, yolo]),
)
def test_any_boxes_come_back(tmp_path_factory, frames, write):
    write(folder := tmp_path_factory.mktemp("labels"), dict(enumerate(frames)))
    assert read(folder) == dict(enumerate(frames))


@given(
    st.sampled_from([coco, mot, cvat_images, cvat_video]), st.integers(0, 400), st.binary(max_size=4), st.integers(0, 9)
)
def test_a_spoiled_file_is_read_or_refused_and_never_crashes(tmp_path_factory, write, at, put, dropped):
    write(folder := tmp_path_factory.mktemp("labels"), BOXES)
    content = (folder / "labels").read_bytes()
    (folder / "labels").write_bytes(content[:at] + put + content[at + dropped :])
    try:
        assert any(read(folder).values())
    except InputError as error:
        assert str(folder) in str(error)


def test_mot_ignores_flag_0_and_distractors_and_skips_other_classes(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,0,0,1,1,1,1,1\n1,2,0,0,2,2,0,1,1\n1,3,0,0,3,3,0,7,1\n1,4,0,0,4,4,0,9,1")
    regions = read_labels(tmp_path / "gt.txt", ["person"]).regions[0]
    assert [(each.box[2], each.label) for each in regions] == [(1, 1), (2, None), (3, None)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 0.5 0.5 0.1", "not a YOLO row"),
        ("1 50 50 10 10", "fractions"),
        ("7 0.5 0.5 0.1 0.1", "class 7"),
        ("1 0,5 0,5 0,1 0,1", "a point"),
    ],
)
def test_a_bad_yolo_row_is_named_by_file_and_line(tmp_path, row, message):
    yolo(tmp_path, BOXES)
    (tmp_path / "labels" / "train" / "cam2_0002.txt").write_text(f"\n{row}")
    with pytest.raises(InputError, match=rf"cam2_0002\.txt, line 2.*{message}"):
        read(tmp_path)


@pytest.mark.parametrize("write", [coco, mot, cvat_video, yolo])
def test_a_class_that_the_file_lacks_lists_both_sets_of_names(tmp_path, write):
    write(tmp_path, BOXES)
    with pytest.raises(InputError, match=r"classes cat, bird; its classes are .*person"):
        read(tmp_path, ["cat", "bird"])


def test_the_real_mot_file_agrees_with_the_real_coco_file(shared):
    scene = shared / "scenes" / "campus-day"
    mot, coco = (read_labels(scene / name, ["person"]).regions for name in ("heldout-mot.txt", "heldout.json"))
    for index, regions in coco.items():
        assert [each.box for each in mot[index]] == [pytest.approx(each.box, abs=0.11) for each in regions]
