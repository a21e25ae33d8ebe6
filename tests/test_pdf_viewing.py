"""A PDF is read as a viewer shows it, and what it already holds is kept."""

import io
import math
import zlib

import numpy as np
import pikepdf
import pypdfium2
import pytest
from crops import SENTENCES, page_of
from fastapi.testclient import TestClient
from lxml import etree
from pikepdf import Dictionary, Name
from PIL import Image
from trained import json_lines

import glyphsmith
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.service import reading_app

SCANNED = SENTENCES[0]
# No model would read it so.
TYPED = "Il1 O0o rn/m {x|y}"
# The page measures 144 by 72 points. This is on the scanned line, and this beneath it.
ON_THE_LINE, BENEATH = "/F 7.2 Tf 7 59 Td", "/F 7 Tf 7 30 Td"
MISREAD = "(Tbe barbour rnarket opcns at scven) Tj"


def scan(lines=(SCANNED,), before="", after=""):
    page_of(lines, (400, 200)).save(file := io.BytesIO(), "PDF", resolution=200, quality=95)
    pdf = pikepdf.open(file)
    page, font = pdf.pages[0], Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    page.Resources.Font = Dictionary(F=pdf.make_indirect(font))
    page.Resources.ExtGState = Dictionary(Clear=Dictionary(ca=0))
    page.Contents = pdf.make_stream(f"{before}\n{page.Contents.read_bytes().decode()}\n{after}".encode("cp1252"))
    return pdf


def saved(pdf, **options):
    pdf.save(file := io.BytesIO(), **options)
    return file.getvalue()


def words_of(content, page=0):
    return pypdfium2.PdfDocument(content)[page].get_textpage().get_text_range().split()


def look_of(content):
    return [page.render(2).to_numpy().tolist() for page in pypdfium2.PdfDocument(content)]


@pytest.fixture(scope="module")
def service():
    with TestClient(reading_app(ModelFile("mini", threads=1), whole=True)) as client:
        yield lambda content, **options: client.post("/read", content=content, params=options)


@pytest.fixture(scope="module")
def searchable(service):
    def made(content, **options):
        answer = service(content, to="pdf", **options)
        assert answer.status_code == 200, answer.text
        assert not content.startswith(b"%PDF") or look_of(answer.content) == look_of(content)
        return answer.content

    return made


def test_real_text_is_given_exactly_by_every_way_of_reading_and_is_not_added_again(cli, tmp_path):
    content = saved(scan([], after=f"BT {BENEATH} ({TYPED}) Tj ET"))
    (tmp_path / "a.pdf").write_bytes(content)
    for to in ("text", "pdf", "alto"):
        cli("read", "mini", "a.pdf", "--whole", "--to", to, "--out", "out")
    assert (tmp_path / "out/a.txt").read_text() == TYPED + "\n"
    assert (tmp_path / "out/a.pdf").read_bytes() == content
    first = etree.parse(tmp_path / "out/a.xml").find(".//{*}String")
    assert (first.get("CONTENT"), abs(int(first.get("HPOS")) - 20) < 3, first.get("VPOS")) == ("Il1", True, "101")
    (row,) = json_lines(cli("read", "mini", "a.pdf", "--whole", "--json", "--characters").stdout)
    assert (row["text"], row["confidence"]) == (TYPED, 1)
    assert "".join(own["text"] for own in row["regions"][0]["characters"]) == TYPED


@pytest.mark.parametrize("turn", [0, 90])
def test_a_scan_with_a_typed_line_gives_both_once(turn, service, searchable):
    pdf = scan(after=f"BT {BENEATH} ({TYPED}) Tj ET")
    pdf.pages[0].Rotate = turn
    content = saved(pdf)
    assert service(content).json()["text"] + "\n" == service(content, to="text").text == f"{SCANNED}\n{TYPED}\n"
    assert sorted(words_of(searchable(content))) == sorted(f"{SCANNED} {TYPED}".split())


def test_a_crop_and_a_constraint_apply_to_real_text_too(service):
    content = saved(scan([], after=f"BT {ON_THE_LINE} (Harbour) Tj 0 -29 Td (4071) Tj ET"))
    (region,) = service(content, crop="5,90,300,60").json()["regions"]
    assert (region["text"], np.abs(np.subtract(region["points"][0], (20, 101))).max() < 2) == ("4071", True)
    assert service(content, pattern="[0-9]{4}").json()["text"] == "4071"


def with_font_for(pdf, letters):
    """In it, a, b, c and so on stand for these letters."""
    pairs = "".join(f"<{97 + at:02x}> <{letter.encode('utf-16-be').hex()}>\n" for at, letter in enumerate(letters))
    table = f"1 begincodespacerange <00> <ff> endcodespacerange {len(letters)} beginbfchar\n{pairs}endbfchar"
    pdf.pages[0].Resources.Font.F.ToUnicode = pdf.make_stream(table.encode())
    return saved(pdf)


def test_real_text_comes_in_the_order_in_which_it_is_typed(service):
    content = with_font_for(scan([], after=f"BT {BENEATH} (!dbce 12 dcba) Tj 0 -9 Td (MOSTLY LATIN) Tj ET"), "שלוםע")
    assert service(content).json()["text"] == "שלום 12 עולם!\nMOSTLY LATIN"


@pytest.mark.parametrize("ligature", ["لا", "\N{ARABIC LIGATURE LAM WITH ALEF FINAL FORM}"])
def test_an_arabic_ligature_keeps_the_order_of_its_letters(ligature, service):
    content = with_font_for(scan([], after=f"BT {BENEATH} (cba) Tj ET"), ["س", ligature, "م"])
    assert service(content).json()["text"] == "سلام"


@pytest.mark.parametrize("shown", ["dbce (dcba) dcba", "dbce \\)dcba\\( dcba"])
def test_right_to_left_brackets_face_their_words(shown, service):
    content = with_font_for(scan([], after=f"BT {BENEATH} ({shown}) Tj ET"), "שלוםע")
    assert service(content).json()["text"] == "שלום (שלום) עולם"


def test_a_bracket_between_two_directions_stays_with_its_word(service):
    content = with_font_for(scan([], after=f"BT {BENEATH} (dbce \\)OS\\( dcba) Tj ET"), "שלוםע")
    assert service(content).json()["text"] == "שלום (OS) עולם"


def test_a_number_at_the_end_of_a_right_to_left_line_keeps_its_space(service):
    shown = f"BT {BENEATH} 12 0 Td [( dbce dcba) 6560 (123)] TJ ET"
    assert service(with_font_for(scan([], after=shown), "שלוםע")).json()["text"] == "שלום עולם 123"


def test_a_raised_character_parts_no_word_and_a_drop_capital_joins_no_later_line(service):
    raised = "BT /F 7 Tf 7 60 Td (mc) Tj /F 4 Tf 9.33 3 Td (2) Tj /F 7 Tf 2.22 -3 Td (, so) Tj ET"
    initial = "BT /F 21 Tf 7 20 Td (T) Tj /F 7 Tf 12.8 0 Td (its cargo) Tj ET"
    lines = service(saved(scan([], after=f"{raised} {initial}"))).json()["text"].splitlines()
    assert lines == ["mc2, so", "T", "its cargo"]


def test_a_ligature_that_ghostscript_has_garbled_is_read_from_its_pixels(service, searchable):
    content = with_font_for(scan([], after=f"BT {BENEATH} (market) Tj ET"), ["\u6600\u6900"])
    assert service(content).json()["text"] == "market"
    assert "market" in " ".join(words_of(searchable(content)))


def test_text_whose_font_does_not_say_its_letters_is_read_from_its_pixels(service, searchable):
    content = with_font_for(scan([], after=f"BT {BENEATH} (a bad face) Tj ET"), [chr(0xE000 + at) for at in range(6)])
    assert service(content).json()["text"] == "a bad face"
    assert "".join(filter(str.isascii, "".join(words_of(searchable(content))))) == "abadface"


def test_text_under_a_black_bar_is_not_given(service):
    content = saved(scan([], after=f"BT {BENEATH} (Paid to the account of Secret) Tj ET 76 27 30 10 re f"))
    assert service(content).json()["text"] == "Paid to the account of"


def in_a_form(pdf, content):
    resources = pdf.pages[0].Resources
    resources.XObject.Old = pdf.make_stream(content.encode(), Subtype=Name.Form, BBox=[0, 0, 144, 72])
    resources.XObject.Old.Resources = Dictionary(Font=resources.Font)
    return pdf


HIDDEN = {
    "by its mode": lambda: scan(after=f"BT 3 Tr {ON_THE_LINE} {MISREAD} ET"),
    "behind the scan": lambda: scan(before=f"BT {ON_THE_LINE} {MISREAD} ET"),
    "by its opacity": lambda: scan(after=f"/Clear gs BT {ON_THE_LINE} {MISREAD} ET"),
    "by the mode that a form inherits": lambda: in_a_form(scan(after="3 Tr /Old Do"), f"BT {ON_THE_LINE} {MISREAD} ET"),
    "word by word": lambda: scan(before=f"BT {ON_THE_LINE} (Tbe) Tj ( ) Tj [(bar) 9 (bour)] TJ ( ) Tj () Tj ET"),
}


@pytest.mark.parametrize("how", HIDDEN)
def test_hidden_text_is_not_read_and_gives_way_to_the_new(how, service, searchable):
    content = saved(HIDDEN[how]())
    assert service(content).json()["text"] == SCANNED
    assert words_of(searchable(content)) == SCANNED.split()


def test_a_watermark_does_not_make_the_hidden_text_under_it_seem_shown(service, searchable):
    words = "".join(f"({word} ) Tj " for word in MISREAD[1:-4].split())
    mark = "0.8 g BT /F 30 Tf 0.95 0.3 -0.3 0.95 20 30 Tm (DRAFT) Tj ET"
    content = saved(scan(before=f"BT {ON_THE_LINE} {words} ET", after=mark))
    assert service(content).json()["text"] == f"{SCANNED}\nDRAFT"
    assert words_of(searchable(content)) == [*SCANNED.split(), "DRAFT"]


def test_hidden_text_stays_where_nothing_is_found_and_on_other_pages(searchable):
    pdf = in_a_form(scan(after="/Old Do"), f"BT 3 Tr {ON_THE_LINE} {MISREAD} 0 -40 Td (Faint note) Tj ET")
    pdf.pages.append(pdf.pages[0])
    content = searchable(saved(pdf), page=1)
    assert words_of(content) == [*SCANNED.split(), "Faint", "note"]
    assert words_of(content, 1) == words_of(saved(pdf), 1)


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (
            "BT /F 7.2 Tf 7 59 Td 3 Tr (Tbe barbour rnarket opcns at scven ) Tj 0 Tr (X) Tj ET",
            "Tbe barbour rnarket opcns at scven X",
        ),
        (f"BT /F 7.2 Tf 29 TL 7 88 Td 3 Tr 1 0.2 {MISREAD[:-2]} \" 0 Tr (Seen too) ' ET", f"{SCANNED} Seen too"),
    ],
    ids=["on its line", "on the next line"],
)
def test_visible_text_after_hidden_text_stays_in_its_place(after, words, searchable):
    assert words_of(searchable(saved(scan(after=after)))) == words.split()


def test_a_state_that_the_page_leaves_open_does_not_move_the_new_text(searchable):
    def boxes(pdf):
        text = pypdfium2.PdfDocument(searchable(saved(pdf)))[0].get_textpage()
        return [text.get_charbox(at) for at in range(text.count_chars())]

    assert boxes(scan(after="0.5 0 0 0.5 9 9 cm 9 Tc 5 Ts q q")) == boxes(scan())


def with_field(pdf, **entries):
    field = pdf.make_indirect(
        Dictionary(Type=Name.Annot, Subtype=Name.Widget, T="a", F=4, Rect=[7, 20, 130, 36], **entries)
    )
    pdf.pages[0].Annots = [field]
    pdf.Root.AcroForm = Dictionary(Fields=[field], DR=Dictionary(Font=pdf.pages[0].Resources.Font), DA="/F 7 Tf 0 g")
    return pdf


@pytest.mark.parametrize("has_look", [True, False])
def test_a_filled_field_is_read_and_stays_a_field_without_a_hidden_copy(has_look, service, searchable):
    pdf = with_field(scan(after=f"BT 3 Tr {ON_THE_LINE} {MISREAD} ET"), FT=Name.Tx, V=TYPED)
    if has_look:
        look = pdf.make_stream(f"BT /F 7 Tf 2 5 Td ({TYPED}) Tj ET".encode(), Subtype=Name.Form, BBox=[0, 0, 123, 16])
        look.Resources = pdf.Root.AcroForm.DR
        pdf.pages[0].Annots[0].AP = Dictionary(N=look)
    assert service(saved(pdf)).json()["text"] == f"{SCANNED}\n{TYPED}"
    content = searchable(saved(pdf))
    assert words_of(content) == SCANNED.split()
    with pikepdf.open(io.BytesIO(content)) as written:
        assert written.pages[0].Annots[0].V == TYPED
    pdf.pages[0].Annots[0].F = 32
    assert service(saved(pdf)).json()["text"] == SCANNED


def test_a_page_with_a_field_keeps_what_it_inherits_and_its_layers_stay_off(service):
    inheriting = with_field(scan(), FT=Name.Tx, V="Berth 7")
    for key in ("/MediaBox", "/Resources"):
        inheriting.Root.Pages[key] = inheriting.pages[0].obj[key]
        del inheriting.pages[0].obj[key]
    layered = with_field(scan(after="/OC /Off BDC BT /F 7 Tf 7 9 Td (Off) Tj ET EMC"), FT=Name.Tx, V="Berth 7")
    layer = layered.make_indirect(Dictionary(Type=Name.OCG, Name="Off"))
    layered.pages[0].Resources.Properties = Dictionary(Off=layer)
    layered.Root.OCProperties = Dictionary(OCGs=[layer], D=Dictionary(OFF=[layer]))
    for pdf in (inheriting, layered):
        assert service(saved(pdf)).json()["text"] == f"{SCANNED}\nBerth 7"


def test_a_signature_is_never_broken(cli, tmp_path):
    signature = Dictionary(Type=Name.Sig, ByteRange=[0, 10, 20, 10], Contents=bytes(8))
    with_field(scan(), FT=Name.Sig, V=signature).save(tmp_path / "signed.pdf")
    with_field(scan([], after=f"BT {BENEATH} (Paid) Tj ET"), FT=Name.Sig, V=signature).save(tmp_path / "typed.pdf")
    with_field(scan(), FT=Name.Sig).save(tmp_path / "unsigned.pdf")
    said = cli("read", "mini", ".", "--whole", "--to", "pdf", "--out", "out", status=3).stderr
    assert "signed.pdf: the PDF is signed" in said
    assert sorted(file.name for file in tmp_path.glob("out/*.pdf")) == ["typed.pdf", "unsigned.pdf"]
    assert (tmp_path / "out/typed.pdf").read_bytes() == (tmp_path / "typed.pdf").read_bytes()


@pytest.mark.parametrize("kind", ["stencil", "soft mask"])
def test_a_coarse_background_does_not_blur_a_fine_mask(kind):
    Image.new("L", (700, 700), 240).save(file := io.BytesIO(), "PDF", resolution=60)
    pdf, ink = pikepdf.open(file), 255 - np.asarray(page_of([SCANNED], (2800, 2800)))
    image = {"Subtype": Name.Image, "Filter": Name.FlateDecode}
    grey = image | {"ColorSpace": Name.DeviceGray, "BitsPerComponent": 8}
    if kind == "stencil":
        bits = zlib.compress(np.packbits(ink[:64, :400] < 128, axis=1).tobytes())
        fine, place = pdf.make_stream(bits, Width=400, Height=64, ImageMask=True, **image), "120 0 0 19.2 0 0"
    else:
        mask = pdf.make_stream(zlib.compress(ink.tobytes(), 1), Width=2800, Height=2800, **grey)
        fine, place = pdf.make_stream(zlib.compress(bytes(4)), Width=2, Height=2, SMask=mask, **grey), "840 0 0 840 0 0"
    pdf.pages[0].Resources.XObject.Ink = fine
    pdf.pages[0].contents_add(f" {place} cm /Ink Do".encode())
    assert next(glyphsmith.Reader("mini", whole=True).read_pages(saved(pdf))).text == SCANNED


def test_a_blank_scan_and_an_xfa_form_print_no_warning_of_a_library(cli_process, tmp_path):
    pdf = with_field(scan([]), FT=Name.Tx)
    pdf.Root.AcroForm.XFA = pdf.make_stream(b"<xdp/>")
    pdf.save(tmp_path / "a.pdf")
    assert cli_process("read", "mini", "a.pdf", "--whole").stderr == ""


def image_file(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("dpi", "size"), [((204, 96), (141.2, 48)), ((75, 75), (384, 61.4)), ((72, 72), (96, 15.4)), ((2, 1), (96, 30.7))]
)
def test_a_page_has_the_size_or_at_least_the_shape_that_its_scan_states(dpi, size, searchable):
    content = searchable(image_file(page_of([], (400, 64)), "TIFF", dpi=dpi))
    assert pypdfium2.PdfDocument(content)[0].get_size() == pytest.approx(size, abs=0.1)


def characters_of(content):
    """Each with its box and its angle."""
    text = pypdfium2.PdfDocument(content)[0].get_textpage()
    return [
        (text.get_text_range(at, 1), text.get_charbox(at), pypdfium2.raw.FPDFText_GetCharAngle(text, at))
        for at in range(text.count_chars())
    ]


def test_a_fax_is_read_in_its_true_shape_and_keeps_its_spaces(service, searchable):
    fax = image_file(page_of([SCANNED], (400, 64)).resize((800, 60), Image.Resampling.BICUBIC), "TIFF", dpi=(204, 96))
    (region,) = service(fax).json()["regions"]
    assert region["text"] == SCANNED
    assert np.abs(np.mean(region["points"], axis=0) - (360, 28)).max() < 10
    line = etree.fromstring(service(fax, to="alto").content).find(".//{*}TextLine")
    assert abs(int(line.get("VPOS")) + int(line.get("HEIGHT")) / 2 - 28) < 3
    characters = characters_of(searchable(fax))
    for at in (at for at, own in enumerate(characters[:-1]) if own[0] == " "):
        (_, bottom, end, top), (start, *_) = characters[at - 1][1], characters[at + 1][1]
        # Poppler takes no less for a space.
        assert start - end > 0.15 * (top - bottom)


@pytest.mark.parametrize("degrees", [20, 93])
def test_tilted_words_are_set_level_or_upright_since_poppler_parts_any_others(degrees, searchable):
    tilted = page_of([SCANNED], (400, 64)).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    characters = characters_of(searchable(image_file(tilted, "PNG")))
    assert sorted("".join(own[0] for own in characters).split()) == sorted(SCANNED.split())
    assert max(abs(math.sin(2 * angle)) for *_, angle in characters) < 1e-4
