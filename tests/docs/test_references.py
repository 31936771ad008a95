"""What the pages point to is there."""

import re
import tomllib


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page)))


def names_under(header, page):
    """Those in the first column of a table."""
    table = page.read_text().partition(f"{header}\n")[2].partition("\n\n")[0]
    return set(re.findall(r"`(.*?)`", "".join(re.findall(r"(?m)^\|([^|]*)", table))))


def test_links_and_anchors_resolve(page):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert [link for link in links_of(page) if not resolves(link)] == []


def test_named_files_and_make_targets_exist(page, checkout):
    code = " ".join(f"`{span}`" for span in re.findall(r"`([^`]*)`", prose_of(page)))
    paths = re.findall(
        r"[` ]((?:tests|benchmarks|examples|cmake|yaml|phi_kernels)/[\w./]*)[` ]", code
    )
    roots = (checkout, checkout / "phi_kernels/python")
    named = [path for path in paths if not re.search("[A-Z]{4}", path)]  # Not FAMILY or NAME.
    assert [path for path in named if not any((root / path).exists() for root in roots)] == []
    targets = re.findall(r"(?m)^([\w-]+):", (checkout / "Makefile").read_text())
    assert set(re.findall(r"`make ([\w-]+)", code)) <= set(targets)


def test_named_functions_exist(page):
    import phi_kernels as phi

    names = set(re.findall(r"`phi\.([a-z_]\w*|[A-Z][a-z]\w*)", prose_of(page)))
    assert [name for name in names if not hasattr(phi, name) and "my_op" not in name] == []


def test_the_readme_lists_every_page(checkout):
    linked = {link.partition("#")[0] for link in links_of(checkout / "README.md")}
    assert {f"docs/{page.name}" for page in checkout.glob("docs/*.md")} <= linked


def test_the_manual_lists_every_make_target(checkout):
    targets = re.findall(r"(?m)^([a-z][\w-]*):(?!=)", (checkout / "Makefile").read_text())
    assert names_under("| target | does |", checkout / "docs/building.md") == set(targets)


def test_the_manual_lists_every_pass_and_optional_package(checkout):
    from phi_kernels.programs.passes import PASSES

    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    assert names_under("| pass | does |", checkout / "docs/programs.md") == set(PASSES)
    listed = names_under("| extra | for |", checkout / "docs/building.md")
    assert listed == set(project["optional-dependencies"])


def test_every_folder_of_tests_is_run_by_some_target(checkout):
    config = tomllib.loads((checkout / "pyproject.toml").read_text())
    run = config["tool"]["pytest"]["ini_options"]["testpaths"]
    makefile = (checkout / "Makefile").read_text().replace("\\\n", " ")
    recipes = "".join(re.findall(r"(?m)^\t.*pytest.*\n", makefile))
    run += re.findall(r"tests/[\w/]+(?=\s)", recipes)
    folders = {test.parent.relative_to(checkout) for test in checkout.glob("tests/**/test_*.py")}
    assert [folder for folder in folders if not any(map(folder.is_relative_to, run))] == []
