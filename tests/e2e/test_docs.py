"""The manual keeps up with the code, and its examples work."""

import pathlib
import re

import pytest

ROOT = pathlib.Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "certs/README.md"]


def test_every_command_and_flag_is_in_the_man_page(postern):
    manual = (ROOT / "docs/postern.1").read_text()
    listing = postern("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = [re.split(r"\s{2,}", line.strip())[0] for line in listing.splitlines()]
    assert "serve" in commands
    for command in commands:
        assert re.search(rf"^\.Ss {command}\b", manual, re.M), command
        for flag in re.findall(r" --([a-z-]+)", postern(*command.split(), "--help").stdout):
            assert re.search(rf"^\.It .* -{flag}\b", manual, re.M), flag


def test_every_config_key_is_in_the_man_page():
    source = "".join(path.read_text() for path in ROOT.glob("src/config/keys*.c"))
    keys = set(re.findall(r'(?:KEY\(|\{)"(\w+)", read_', source))
    manual = (ROOT / "docs/postern.yaml.5").read_text()
    named = re.findall(r"\w+", " ".join(re.findall(r"^\.(?:It Ic|Ic|Ss) .*", manual, re.M)))
    assert "listen" in keys and keys - set(named) == set()


def test_the_table_of_reasons_is_the_codes():
    source = re.sub(r'"\s+"', "", (ROOT / "src/policy/reason.h").read_text().replace("\\\n", " "))
    rows = re.findall(r'X\([\w,\s]+"(\w+)",\s*(\d+),\s*"\w*",\s*"([^"]*)",\s*"([^"]*)"\)', source)
    table = re.findall(r"^\| `(\w+)` \| (\d+) \| (.*) \| (.*) \|$",
                       (ROOT / "docs/refusals.md").read_text(), re.M)
    assert len(rows) == len(re.findall(r"\bX\(", source)) and table == rows


def test_every_field_of_an_event_is_described(postern):
    postern.serve().get("http://127.0.0.1/")
    manual = (ROOT / "docs/audit.md").read_text()
    assert [key for key in postern.audit()[0] if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_example_config_loads(postern):
    postern.env["PATH"] += f":{postern.write('bin/gh', '', 0o700).parent}"
    examples = [path.read_text() for path in ROOT.glob("conf/*.yaml")] + [
        text for page in PAGES for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    assert len(examples) > 3
    for text in examples:
        postern.write(postern.config, text)
        assert postern("explain", "example.net", status=None).stderr == "", text
        warnings = postern.json("check", "--no-secrets", status=None)[0]["warnings"]
        assert [each for each in warnings if "fake_ip" not in each] == [], text


def test_the_demo_shows_what_it_says(postern):
    shown = postern.execute(ROOT / "contrib/demo/show", postern.binary).stdout
    for words in ("Hello", "block +private_address", "right token"):
        assert re.search(words, shown), words


def test_the_architecture_page_names_real_functions_and_every_folder():
    page = (ROOT / "docs/architecture.md").read_text()
    words = {word for path in ROOT.glob("src/**/*.[ch]")
             for word in re.findall(r"\w+", path.read_text())}
    assert set(re.findall(r"`(\w+_\w+)`", page)) - words == set()
    folders = re.findall(r"^folder ((?!cli/)\S+)", (ROOT / "tests/layers.txt").read_text(), re.M)
    assert "base" in folders and [name for name in folders if f"`{name}/`" not in page] == []
