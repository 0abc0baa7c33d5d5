"""A maintainer's questions, put to the report of recorded runs on a desktop and on a phone."""

import re

import pytest
from playwright.sync_api import expect

from kernelgate import PACKAGE
from kernelgate.records import read_record
from kernelgate.records.known_issues import read_known_issues
from kernelgate.report import write_report
from kernelgate.report.cells import MARKS
from support.browser import DESKTOP, PHONE, browser, go, tab

__all__ = ["browser", "tab"]

RECORDS = {
    "cutlass": ("3.6", "3.6-cuda12.4", "3.8", "4.2.cold"),
    "cutlass-dsl": ("4.5.0-cu13", "4.6", "4.8", "4.9.0"),
    "tilelang": ("0.1.8-plain", "0.1.9.earlier", "0.1.10", "0.1.16"),
}
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    names = (f"{toolchain}-{each}" for toolchain, own in RECORDS.items() for each in own)
    records = [read_record(PACKAGE / f"matrix/results/{name}.jsonl.gz") for name in names]
    return write_report(records, read_known_issues(), tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def loaded(request, tab, index):
    tab.page.set_viewport_size(request.param)
    tab.load(index).wait_for_selector("body[data-ready]")
    return tab


@pytest.fixture
def page(loaded):
    """The page, loaded once for each width. No test may leave it wider than the window."""
    go(loaded.page, view="history")
    yield loaded.page
    assert loaded.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert loaded.trouble == []


def compare(page, old, new, **more):
    """Each side is an env and its version."""
    baseline, candidate = (f"{each}@sm_90a" for each in (old, new))
    go(page, view="compare", baseline=baseline, candidate=candidate, changed="1", **more)


def decisions(page):
    """By suite and target, the decision and the figures beside it."""
    rows = page.locator(".decisions li").evaluate_all(
        """(all) => all.map(({ children: [decision, name, figures] }) => [
            [...name.children].slice(0, 2).map((each) => each.textContent).join(" "),
            `${decision.textContent}: ${figures.textContent}`])"""
    )
    return dict(rows)


def row(page, suite, target):
    return page.locator(".matrix tbody tr", has=page.locator(f"th:has-text('{suite} {target}')"))


def test_compare_decides_on_each_suite_and_names_the_bugs_that_moved(page):
    compare(page, "tilelang-0.1.10@0.1.10", "tilelang-0.1.16@0.1.16")
    found = decisions(page)
    assert found["language/tilelang_probes sm_90a"].startswith("NO-GO: 7 worked before")
    assert re.match(r"UNKNOWN: .*2 slower by up to 2\.4 times", found["reduce_tails sm_90a"])
    assert found["sparse_mla sm_90a"] == "GO: 16 failing on both sides; 332 passed on both"
    assert found["amd_flash_attention gfx942"].startswith("NOT RUN")
    expect(page.locator("[data-section] h2")).to_contain_text(
        ["Regressions (7)", "New, and broken (20)", "Slower, not confirmed (2)"]
    )
    # The gate's text has 9 of those 20 as lost evidence: they were unsupported, and now fail.
    expect(page.locator("[data-section='Lost evidence']")).to_have_count(0)
    brought = page.locator("[data-bugs$=brought] li", has_text="silently takes the whole fragment")
    expect(brought).to_contain_text("5 cases, which did not work before")
    expect(page.locator("[data-bugs$=fixed] li").first).to_contain_text("wrong")


def test_a_failing_probe_that_is_newer_than_the_baselines_record_is_lost_evidence(page):
    compare(page, "tilelang-0.1.9@0.1.9", "tilelang-0.1.16@0.1.16")
    expect(page.locator("[data-section='Lost evidence'] h2")).to_have_text("Lost evidence (7)")


def test_leaving_a_release_that_does_not_import_is_never_a_no_go(page):
    compare(page, "tilelang-0.1.8-plain@0.1.8", "tilelang-0.1.16@0.1.16")
    expect(page.locator(".broken")).to_contain_text("0.1.8 plain does not install or import")
    found = {each.partition(":")[0] for each in decisions(page).values()}
    assert found == {"GO", "NO BASELINE"}
    expect(page.locator("[data-bugs$=fixed] li")).to_have_count(1)


def test_the_candidates_are_of_the_baselines_toolchain(page):
    compare(page, "tilelang-0.1.10@0.1.10", "tilelang-0.1.16@0.1.16")
    page.get_by_label("Baseline").select_option("cutlass-3.8@3.8.0@sm_90a")
    expect(page.locator("[name=candidate] option")).to_have_text([re.compile("^cutlass ")] * 4)
    assert decisions(page).keys() == {"cutlass_epilogues sm_90a"}


def test_which_dsl_is_safe_for_flash_attention(page):
    go(page, toolchain="cutlass-dsl")
    table = page.locator("[data-toolchain=cutlass-dsl]")
    expect(table.locator("thead tr + tr small")).to_have_text(["cu13", "cu12", "cu12", "cu12"])
    suite = row(page, "flash_attention_4", "sm_90a")
    expect(suite.locator("td.passed .library")).to_have_text(["flash-attn-4 4.0.0b43"] * 2)
    suite.locator("th a").click()
    expect(page.locator("dt:text-is('Every case passed on') + dd div")).to_have_text(
        [f"{version} cu12 (flash-attn-4 4.0.0b43)" for version in ("4.8.1", "4.9.0")]
    )


def test_the_banner_follows_the_filters(page):
    compare(page, "cutlass-dsl-4.8@4.8.1", "cutlass-dsl-4.9.0@4.9.0")
    page.locator("[name=suite]").select_option("flash_attention_4")
    expect(page.locator(".banner .verdict")).to_have_text(["NO-GO", "GO"])
    page.locator("[name=target]").select_option("sm_90a")
    expect(page.locator(".verdict:visible")).to_have_text(["GO"])


def test_fixes_that_the_toolkit_gives_are_credited_to_it(page):
    compare(page, "cutlass-3.6-cuda12.4@3.6.0", "cutlass-3.8@3.8.0")
    expect(page.locator(".also-moved")).to_contain_text(
        re.compile(r"CUDA toolkit 12\.4\.131 → 13\.0\.88.* 69 of the 69 fixed cases")
    )
    expect(page.locator("[data-bugs$=fixed] .caveat")).to_contain_text(["not the version"] * 2)
    compare(page, "cutlass-3.6@3.6.0", "cutlass-3.8@3.8.0")
    expect(page.locator(".also-moved")).to_have_count(0)


def test_a_row_says_what_did_not_run(page):
    go(page, toolchain="tilelang")
    for suite, target, caveat in [
        ("amd_flash_attention", "sm_90a", "ran on NVIDIA, never on AMD"),
        ("amd_flash_attention", "gfx942", "never run on AMD gfx942"),
        ("reduce_tails", "ascend", "never run on Ascend"),
    ]:
        expect(row(page, suite, target).locator(".caveat")).to_contain_text(caveat)
    cell = row(page, "reduce_tails", "ascend").locator("td").last
    expect(cell).to_contain_text("4 wrong source not run", use_inner_text=True)
    cell.locator("a").click()
    expect(page.locator(".grid td.chosen").first).to_contain_text("wrong source, not run")


@pytest.mark.parametrize("word", ["AMD", "ROCm"])
def test_a_search_for_amd_finds_its_cases_and_its_issues(page, word):
    go(page, view="cases", q=word)
    expect(page.locator("#view p.caveat", has_text="never run on AMD gfx942")).to_be_visible()
    page.locator("p:has-text('also finds') a").click()
    expect(page.locator("#view h3").first).to_have_text("tilelang")


def test_a_pasted_error_finds_issues_of_every_toolchain_each_at_its_own_address(page):
    for line in ("CUDA error: misaligned address", "RuntimeError: CUDA error: misaligned address"):
        page.get_by_label("Find an error").fill(line)
        page.keyboard.press("Enter")
        expect(page.locator("#view h3")).to_contain_text(["cutlass", "tilelang"])
        expect(page.locator("#view h3", has_text="cutlass-dsl")).to_be_visible()
    page.locator(".issue a", has_text="row scale multiplies last").click()
    assert page.url.endswith("#view=issues&issue=cutlass-misaligned-mainloop")
    expect(page.locator("h1:focus")).to_contain_text("row scale multiplies last")


def test_the_pages_own_messages_find_their_issues(page):
    missed = page.evaluate("""async () => {
        const bytes = Uint8Array.from(atob(data.dataset.packed), (each) => each.charCodeAt(0));
        const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
        const { details } = await new Response(stream).json();
        const lines = new Map(details.map((each) => [each.issue, each.message?.split("\\n")[0]]));
        lines.delete(undefined);
        const tried = [...lines].filter((_, at) => at % 12 === 0), missed = [];
        for (const [issue, q] of tried) {
            await new Promise((done) => {
                onhashchange = done;
                location.hash = new URLSearchParams({ view: "issues", q, was: issue });
            });
            if (!document.querySelector(`.issue a[href$="=${issue}"]`)) missed.push(issue);
        }
        return [tried.length > 5, missed];
    }""")
    assert missed == [True, []]


def test_back_restores_the_place_and_the_focus(page):
    place = """() => [
        scrollY,
        document.activeElement.href,
        ...[...document.querySelectorAll(".scroll")].filter((box) => box.checkVisibility())
            .flatMap((box) => [box.scrollLeft, box.scrollTop]),
    ]"""

    def there_and_back(link):
        link.focus()
        before = page.evaluate(place)
        page.keyboard.press("Enter")
        expect(page.locator("h1:focus")).to_be_in_viewport()
        page.go_back()
        expect(link).to_be_focused()
        assert page.evaluate(place) == before
        assert any(before[2:]) or before[0]

    go(page, view="")
    there_and_back(row(page, "sparse_mla", "sm_90a").locator("td a").first)
    go(page, view="cases", toolchain="cutlass")
    page.locator("button.more").click()
    there_and_back(page.locator("#view .name a").last)


@pytest.mark.parametrize("scrolled", [0, 50, 10_000])
def test_no_count_in_the_matrix_is_cut_by_an_edge(page, scrolled):
    go(page, view="")
    cut = page.locator("#overview .scroll").evaluate_all(
        """(boxes, scrolled) => boxes.flatMap((box) => {
            if (scrolled) box.scrollTo(scrolled, 0);
            const edges = [box.querySelector(".corner"), box]
                .map((each) => each.getBoundingClientRect().right);
            return [...box.querySelectorAll("tbody td :is(b, small)")].filter((each) => {
                const { left, right } = each.getBoundingClientRect();
                return edges.some((edge) => left < edge && edge < right);
            }).map((each) => each.textContent);
        })""",
        scrolled,
    )
    assert cut == []


def test_plots_mark_caches_noise_and_failed_versions(page):
    go(page, view="speed", q="cutlass_epilogues")
    compiles = page.locator("figure", has_text="one run each")
    expect(compiles.locator("tr:has(.bar) th")).to_have_text(["4.2.0 cuda13.0"])
    expect(compiles.locator("tr", has_text="3.8.0")).to_have_text("3.8.0 cuda13.0from a cache")
    go(page, view="speed", q="backward dense_full")
    expect(page.locator("figure tr")).to_contain_text(["noisy", "hang", "same", "same"])


def test_a_rerun_command_names_the_release_and_not_its_series(page):
    suite = {"view": "cases", "env": "cutlass-dsl-4.6@4.6.3@sm_90a", "suite": "flash_attention_4"}
    for show in ("failing", "passed"):
        go(page, **suite, show=show)
        page.locator("#view .name a").first.click()
        expect(page.locator(".command")).to_contain_text("kernelgate run cutlass-dsl-4.6.3 -- ")


def test_the_legend_has_every_mark(page):
    go(page, view="")
    assert set(page.locator("#overview .swatch").all_inner_texts()) >= set(MARKS.values())
