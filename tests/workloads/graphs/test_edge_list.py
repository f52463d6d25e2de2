import ast
import csv
import io
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropbench.errors import InputError
from dropbench.workloads.graphs import kinds
from dropbench.workloads.graphs.graph import NULL, SCALAR
from dropbench.workloads.graphs.oracle import outcome
from dropbench.workloads.graphs.readers.files import read_graph

CLEAN = "parent,child,size\nr,b,32\nr,a,\na,b,\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("edges") / "heap.csv"

    def read(text):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_graph(path)

    return read


def by_id(graph, values):
    return dict(zip(graph.ids, values.tolist(), strict=True))


@settings(max_examples=60)
@given(
    st.lists(st.tuples(*[st.text('ab,"\n0é', min_size=1, max_size=3).filter(lambda s: s == s.strip())] * 2), min_size=1)
)
def test_fields_are_in_row_order_and_roots_in_order_of_first_appearance(read, rows):
    text = io.StringIO()
    csv.writer(text).writerows([("parent", "child"), *rows])
    graph = read(text.getvalue())
    ids = list(dict.fromkeys(name for row in rows for name in row))
    assert graph.ids.tolist() == ids
    assert graph.names(graph.roots) == [name for name in ids if all(name != child for _, child in rows)]
    edges = list(zip(graph.names(graph.owners), graph.names(graph.fields), strict=True))
    assert edges == sorted(rows, key=lambda row: ids.index(row[0]))


def test_the_manuals_examples_free_what_it_says(read):
    manual = (Path(__file__).parents[3] / "docs" / "heaps.md").read_text(encoding="utf-8")
    plain, described = map(read, re.findall(r"```csv\n(.*?)```", manual, re.DOTALL))
    assert outcome(plain).freed.all()
    assert described.ids[outcome(described).freed].tolist() == ["table", "lazy", "result"]
    assert by_id(described, outcome(described).counts)["key"] == 1


def test_ids_stay_as_typed(read):
    ids = ["007", "7", "NA", "null", "1.0", "1", "True", "#1", "-", "parent", "=1+1"]
    assert read("parent,child\n" + "".join(f"{name},x\n" for name in ids)).ids.tolist() == ["007", "x", *ids[1:]]


def test_a_repeated_row_is_a_second_reference(read):
    assert read("parent,child\na,b\na,b\n").counts.tolist() == [1, 2]


@pytest.mark.parametrize(("children", "tag"), [(255, kinds.CONSTRUCTOR), (256, kinds.ARRAY)])
def test_more_children_than_a_header_can_count_make_an_array(read, children, tag):
    graph = read("parent,child\n" + "".join(f"r,{i}\n" for i in range(children)))
    assert (graph.tags[0], graph.widths[0]) == (tag, children)


@pytest.mark.parametrize(("rows", "freed"), [("a,b\nb,a\n", 0), ("r,a\na,b\nb,a\n", 1)])
def test_a_cycle_is_leaked(read, rows, freed):
    result = outcome(read("parent,child\n" + rows))
    assert (result.freed.sum(), result.leaked) == (freed, 2)


def test_optional_columns_describe_the_child_or_a_rows_only_object(read):
    graph = read(
        "parent,child,kind,size,count\n,r,Array,,\nr,s,string,41,-2\nr,42,scalar,,\nr,t,thunk,,0\n"
        "t,,null,,\nt,s,,,\nalone,,7,64.0,NA\n"
    )
    assert by_id(graph, graph.tags) == {"r": kinds.ARRAY, "s": kinds.STRING, "t": kinds.THUNK, "alone": 7}
    assert by_id(graph, graph.sizes) == {"r": 48, "s": 48, "t": 24, "alone": 64}
    assert by_id(graph, graph.counts) == {"r": 1, "s": -2, "t": 0, "alone": 1}
    assert graph.fields.tolist() == [1, SCALAR, 2, NULL, 1]
    assert graph.names(graph.roots) == ["r", "alone"]


def test_a_prefix_says_which_object_a_column_describes(read):
    graph = read("parent,child,Parent Kind,child_kind\nr,s,array,scalar array\n")
    assert graph.tags.tolist() == [kinds.ARRAY, kinds.SCALAR_ARRAY]


def test_addresses_order_the_objects_but_not_the_roots(read):
    graph = read("parent,child,address\n,r,0xFFFF800000000000\nr,a,0x20\nr,b,16\n,q,0\na,b,\n")
    assert graph.ids.tolist() == ["q", "b", "a", "r"]
    assert graph.names(graph.roots) == ["r", "q"]
    assert graph.names(graph.fields) == ["b", "a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ", "   ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n", "\n  \n")),
        *(CLEAN.replace("32", size) for size in ("32.0", "0x20", "3.2E+01")),
        "\ufeff" + CLEAN.strip(),
        "The parent and child of each edge\n\n" + CLEAN,
        "# " + CLEAN + '# a comment, with "a comma\n',
        CLEAN + "parent,child,size\n",
        '"PARENT", "Child", "Size"\n"r", "b", "32"\nr,a\na,b,,\n',
        ",size,note,child,parent\n0,32,x,b,r\n1,,y,a,r\n2,,z,b,a\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_graph(read, text):
    graph = read(text)
    assert graph.fingerprint() == read(CLEAN).fingerprint()
    assert graph.ids.tolist() == ["r", "b", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: '' is no header"),
        ("parent,size\n", "line 1: the header has no column 'child'"),
        ("a,b\n", "line 1: 'a,b' is no header"),
        ("parent,child\n\n", "no rows"),
        ("parent,child,Child\n", "line 1: two columns"),
        ("parent,child\na,b,c\n", "line 2: 'c' is under no column"),
        ("title\nparent,child\n\na,b,c,d\n", "line 4: the row has more values"),
        ('parent,child\na,b\n"c,d\n', "line 3: a quote is never closed"),
        ("parent,child\na,b\nc;d\n", "line 3: 'c;d' has no ','"),
        ("parent,child\na,b\0c\n", "line 2: a NUL"),
        ("parent,child\né,b\n".encode("latin-1"), "byte 13: not UTF-8"),
        (CLEAN + "Total,,32\n", "line 5: 'Total' looks like a sum"),
        ("parent,child,address\n,a,1.4E+14\n", "line 2: bad address"),
        ("parent,child,size\n,,8\n", "line 2: the row describes no object"),
        ('parent,child,size\n"a\nb",c,8\n\nc,d,1.000\n', "line 5: bad size '1.000'"),
        ("parent,child,size\na,b,-8\n", "line 2: bad size '-8'"),
        ("parent,child,count\na,b,2147483648\n", "line 2: bad count"),
        ("parent,child,kind\na,b,aray\n", "line 2: unknown kind 'aray'; did you mean 'array'"),
        ("parent,child,kind\na,b,247\n", "line 2: unknown kind '247'"),
        ("parent,child,kind\n,b,scalar\n", "line 2: only a child can be scalar"),
        ("parent,child,kind\na,b,string\nb,c,\n", "line 2: object 'b' has 1 fields"),
        ("parent,child,kind\na,b,\nb,,null\n", "line 3: object 'b' has a null field"),
        ("parent,child,kind\na,b,promise\nb,c,\n", "line 3: object 'b' is a promise"),
        ("parent,child,size\na,c,16\nb,c,24\n", "line 3: object 'c' has size '24' here and another on line 2"),
        ("parent,child,size,parent_size\na,b,16,\nb,c,,24\n", "line 3: object 'b' has size '24'"),
        ("parent,child,count\na,c,\nb,c,1\n", "line 3: object 'c' has count 1 but 2 references"),
        ("parent,child,address\na,b,8\n", "line 2: object 'a' has no address"),
        ("parent,child,address\n,a,8\na,b,0x8\n", "line 3: object 'b' has the address of 'a'"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=rf"heap\.csv.*{message}"):
        read(text)


def test_garbled_text_is_read_or_refused_in_one_line(read):
    rng, messages = random.Random(0), []
    for _ in range(300):
        text = list(CLEAN.replace(",", rng.choice(", \t")))
        for _ in range(3):
            text.insert(rng.randrange(15, len(text)), rng.choice(',"\n\r\t #1'))
        try:
            read("".join(text))
        except InputError as error:
            messages.append(str(error))
    assert 0 < len(messages) < 300
    assert all("heap.csv" in message and "\n" not in message for message in messages)


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";"])
@pytest.mark.parametrize("preamble", ["", "# Directed graph\n#Nodes: 3\n# FromNodeId\tToNodeId\n", "% asym\n\n"])
def test_pairs_of_bare_numbers_need_no_header(read, separator, preamble):
    graph = read(preamble + "7 8\n7 9\n".replace(" ", separator))
    assert by_id(graph, graph.widths) == {"7": 2, "8": 0, "9": 0}


@pytest.mark.parametrize("rows", ["a\tb\na\tc\n", "a b\na c\n", "1;2;0.5\n1;3;0.25\n", "a,b,x,y\na,c,x,y\n"])
def test_the_header_that_a_refusal_advises_makes_the_file_readable(read, rows):
    with pytest.raises(InputError, match="line 2: ") as refusal:
        read("# edges\n" + rows)
    header = ast.literal_eval(re.search("put the line ('.*?')", str(refusal.value))[1])
    assert read(f"# edges\n{header}\n{rows}").widths.tolist() == [2, 0, 0]
