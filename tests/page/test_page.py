"""The page of a dump, in a browser."""

import itertools
import re

import pytest
from page_models import CONTROL_FLOW, REDUNDANT, TOWERS, TWO_KERNELS, residual_layers
from playwright.sync_api import expect

from dump_support import ODD_INPUT, ODD_NAMES, odd_model, shown
from shell_support import with_gpus

expect.set_options(timeout=20_000)


def card(page, text):
    return page.locator(".card", has_text=text)


def search(page, text):
    page.fill("#search", text)
    return page.locator("#matches button")


def listed_lines(page, place="#inspector"):
    return page.locator(f"{place} .listing code")


def open_pass(page, name):
    page.get_by_role("tab", name="Passes").click()
    page.locator("#passes .index button", has_text=name).first.click()
    expect(page.locator("#passes h2")).to_have_text(name)


def assert_no_cards_overlap(page):
    boxes = page.evaluate("""[...document.querySelectorAll(".card .face")]
        .map((face) => face.getBoundingClientRect().toJSON())""")
    boxes.sort(key=lambda box: box["top"])
    for i, upper in enumerate(boxes):
        beside = itertools.takewhile(lambda box, y=upper["bottom"]: box["top"] < y, boxes[i + 1 :])
        assert all(box["left"] > upper["right"] or box["right"] < upper["left"] for box in beside)


@pytest.mark.parametrize(
    ("target", "tab", "suffix"),
    [
        ("host", "Loop IR", "kir"),
        ("host", "LLVM IR", "ll"),
        ("host", "Assembly", "s"),
        ("sm_80", "PTX", "ptx"),
    ],
)
def test_a_click_on_a_kernel_shows_its_code(dump, open_page, target, tab, suffix):
    dumps = dump(TWO_KERNELS, f"compile -o out.brz --target {target}")
    page = open_page(dumps)
    for source, kernel in (("product", "dot"), ("total", "reduce")):
        page.keyboard.press("Escape")
        page.click("#zoom-fit")
        page.locator(".card.kernel", has_text=source).click()
        page.locator("#inspector").get_by_role("tab", name=tab).click()
        (file,) = dumps.glob(f"*_{kernel}.{suffix}")
        expect(page.locator("#inspector .bar a")).to_have_text(file.name)
        wanted = file.read_text().splitlines()[:20]
        expect(listed_lines(page).nth(len(wanted) - 1)).to_have_text(wanted[-1])
        assert listed_lines(page).all_text_contents()[:20] == wanted


def test_a_node_of_the_imported_graph_leads_to_its_kernel(dump, open_page):
    page = open_page(dump(TWO_KERNELS))
    page.select_option("#step", index=0)
    expect(page.locator(".card.kernel")).to_have_count(0)
    page.locator(".card.op", has_text="product").click()
    expect(page.locator("#inspector .bar a")).to_contain_text("_dot.kir")
    page.locator("#inspector dd button", has_text="_dot").click()
    expect(page.locator(".card.kernel.selected")).to_contain_text("product")


def test_a_kernel_opens_to_show_its_ops(dump, open_page):
    page = open_page(dump(TWO_KERNELS))
    page.locator(".card.kernel", has_text="product").click()
    page.get_by_role("button", name="Expand").click()
    expect(page.locator(".box.kernel")).to_have_count(1)
    expect(page.locator(".card.op", has_text="abs")).to_contain_text("hidden")


def test_the_code_view_leads_back_to_the_graph(dump, open_page):
    page = open_page(dump(TWO_KERNELS))
    page.get_by_role("tab", name="Code").click()
    page.locator("#code .index button", has_text="_reduce").click()
    expect(listed_lines(page, "#code").first).to_have_text('# from("total")')
    page.locator("#code dd button").click()
    expect(page.locator(".card.selected")).to_contain_text("total")


def test_the_diff_shows_what_changed_and_not_what_was_renumbered(dump, open_page):
    page = open_page(dump(REDUNDANT, "opt --passes dead-code,merge"))
    removed, added = (page.locator(f"#passes .{side} code") for side in ("removed", "added"))
    open_pass(page, "dead-code")
    expect(removed).to_have_text(["%0 = cos(%x) : f32[4]"])
    expect(added).to_have_count(0)
    fold = page.locator("#passes .fold")
    rows = page.locator("#passes .pair").count() + int(fold.text_content().split()[0])
    fold.click()
    expect(page.locator("#passes .pair")).to_have_count(rows)
    assert rows == len(REDUNDANT.splitlines())

    open_pass(page, "merge")
    expect(removed).to_have_text(["%1 = exp(%x) : f32[4]", "%2 = add(%0, %1) : f32[4]"])
    expect(added).to_have_text(["%1 = add(%0, %0) : f32[4]"])
    expect(page.locator("#passes mark")).to_have_text(["%1", "%0"])


def test_the_diff_of_fusing_has_only_the_new_walls(dump, open_page):
    page = open_page(dump(TWO_KERNELS))
    open_pass(page, "fuse")
    expect(page.locator("#passes .added", has_text="fusion(")).to_have_count(2)
    expect(page.locator("#passes .removed", has_text=re.compile(r"(dot|reduce)\("))).to_have_count(
        0
    )


def test_search(dump, open_page):
    page = open_page(dump(REDUNDANT.replace("cos(%x)", 'cos(%x) from("unused/Cos")')))
    expect(search(page, "LAST/T")).to_have_text([re.compile(r"^last/Tanhk0_")])
    expect(page.locator(".card.found")).to_have_count(1)
    page.press("#search", "Enter")
    expect(page.locator("#inspector .name")).to_have_text(["last/Tanh"])

    expect(search(page, "nowhere")).to_have_count(0)
    expect(page.locator("#matches")).to_have_text("No node has such a name")

    search(page, "unused").click()
    expect(page.locator("#step")).to_have_value("0")
    expect(page.locator(".card.selected")).to_contain_text("unused/Cos")


def test_panning_and_zooming(dump, open_page):
    page = open_page(dump(TWO_KERNELS))
    face = card(page, "image").locator(".face")
    start = face.bounding_box()
    page.mouse.move(100, 400)
    page.mouse.down()
    page.mouse.move(160, 440, steps=2)
    page.mouse.up()
    moved = face.bounding_box()
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((60, 40), abs=0.1)
    page.click("#zoom-in")
    assert face.bounding_box()["width"] > 1.3 * start["width"]
    page.click("#zoom-fit")
    assert face.bounding_box() == pytest.approx(start)


def test_each_device_has_its_colour(dump, open_page):
    page = open_page(dump(TOWERS, "explain --device cuda", env=with_gpus("80,90")))

    def style(locator, name):
        return locator.evaluate(f"(element) => getComputedStyle(element).{name}")

    colours = set()
    for device, source in (("cpu", "sum"), ("cuda:0", "left"), ("cuda:1", "right")):
        colour = style(page.locator("#legend li", has_text=device).locator("i"), "backgroundColor")
        assert style(page.locator(".label", has_text=device).locator("rect"), "fill") == colour
        assert style(card(page, source).locator(".head"), "fill") == colour
        colours.add(colour)
    assert len(colours) == 3
    assert sorted(page.locator(".transfer .title").all_text_contents()) == [
        *("cpu → cuda:0", "cpu → cuda:1", "cuda:0 → cpu", "cuda:1 → cpu")
    ]


def test_loops_branches_and_interpreted_nodes_at_every_step(dump, open_page):
    page = open_page(dump(CONTROL_FLOW))
    page.click("#zoom-fit")
    expect(page.locator(".card.interpreted")).to_contain_text(["nonzero"])
    expect(page.locator("#legend")).to_contain_text("loop or branch")
    page.check("#constants")
    for step in range(page.locator("#step option").count()):
        page.select_option("#step", index=step)
        expect(page.locator(".label.control")).to_have_text(["while ↻", "if", "then", "else"])
        assert_no_cards_overlap(page)


def test_failures_are_shown(dump, open_page):
    page = open_page(dump(TWO_KERNELS, "run --random-inputs --inject-fault compile:0"))
    page.locator(".card.failed").click()
    expect(page.locator("#inspector .bad")).to_have_text("injected fault")

    page = open_page(dump(TWO_KERNELS, "run --random-inputs --inject-fault pass"))
    expect(page.locator("#failure")).to_contain_text("the pass 'fault' failed")
    expect(card(page, "product")).to_have_count(1)
    page.get_by_role("tab", name="Code").click()
    expect(page.locator("#code")).to_have_text("No code was generated.")
    expect(page.locator("#earlier a")).to_have_text([re.compile(r"\d+-page\.html")])


def test_odd_names_stay_text(dump, open_page):
    page = open_page(dump(odd_model(), "explain --device cuda", env=with_gpus()))
    for name in ODD_NAMES:
        search(page, shown(name)).filter(has_text=re.compile(r"g\d+_dot$")).click()
        expect(page.locator("#inspector .name")).to_have_text([shown(name)])
        assert page.locator("#inspector .name").text_content() == shown(name)
    search(page, "in <b").click()
    assert page.locator("#inspector h2").text_content() == shown(ODD_INPUT)
    open_pass(page, "fuse")
    expect(page.locator("#passes .diff")).to_contain_text("<b id=odd>bold</b> &amp;")
    page.get_by_role("tab", name="Code").click()
    expect(page.locator("#code .listing")).to_contain_text("</script><script>")
    assert page.title() == "Braze dump"
    assert (page.locator("#odd, img").count(), page.locator("script").count()) == (0, 2)


def test_a_model_of_2000_nodes(dump, open_page):
    dumps = dump(residual_layers(200))
    assert (dumps / "index.html").stat().st_size < 5_000_000
    page = open_page(dumps)
    assert page.locator(".card.kernel").count() >= 200
    assert_no_cards_overlap(page)

    page.select_option("#step", index=0)
    expect(page.locator(".card.kernel")).to_have_count(0)
    assert page.locator(".card").count() >= 2000
    assert page.locator(".card .title").count() < 100  # only those on the screen have text
    assert_no_cards_overlap(page)

    search(page, "layer177/up").click()
    expect(page.locator(".card.selected")).to_be_in_viewport()
    expect(page.locator(".card.selected")).to_contain_text("layer177/up")
    expect(page.locator("#inspector .listing")).to_contain_text("layer177/up")
    expect(listed_lines(page).filter(has_text="function (")).to_be_in_viewport()

    open_pass(page, "fuse")
    rows = page.locator("#passes .pair")
    assert 0 < rows.count() <= 300
    page.locator("#passes .diff").evaluate("(list) => list.scrollTo(0, list.scrollHeight)")
    expect(rows.last).to_contain_text(re.compile("layer199|}"))
    assert rows.count() <= 600
