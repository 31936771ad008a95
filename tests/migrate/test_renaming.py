"""`--rename-only`."""

import pytest


@pytest.fixture
def tree(project):
    project.write("mkldnn/CMakeLists.txt", "add(pool_mkldnn_op.cc)\n")
    project.write("mkldnn/mkldnn_tools.h", "class PoolMKLDNNHandler {};\n#define MKLDNN_LIMIT 4\n")
    project.write(
        "mkldnn/pool_mkldnn_op.cc",
        """
        #include "mkldnn/mkldnn_tools.h"
        #ifdef PADDLE_WITH_MKLDNN
        using paddle::platform::MKLDNNDeviceContext;
        // Builds a PoolMKLDNNHandler.
        void Run(const MKLDNNDeviceContext& c) {
          PoolMKLDNNHandler mkldnn_handler(MKLDNN_LIMIT, DataLayout::kMKLDNN, "PoolMKLDNNHandler?");
          bool use_mkldnn = Attr("use_mkldnn") && FLAGS_use_mkldnn;
        }
        REGISTER_OP_KERNEL(pool2d, MKLDNN, Place, Kernel);
        #endif
        """,
    )
    return project


def test_types_files_and_includes_change_and_strings_stay(tree):
    assert tree.migrate("--rename-only", "--write").status == 0
    renamed = tree.snapshot()
    assert sorted(renamed) == [
        "onednn/CMakeLists.txt",
        "onednn/onednn_tools.h",
        "onednn/pool_onednn_op.cc",
    ]
    assert not (tree.sources / "mkldnn").exists()
    assert (
        tree.text("onednn/onednn_tools.h") == "class PoolOneDNNHandler {}; #define ONEDNN_LIMIT 4"
    )
    assert tree.text("onednn/pool_onednn_op.cc") == (
        '#include "onednn/onednn_tools.h" #ifdef PADDLE_WITH_MKLDNN // Builds a PoolOneDNNHandler. '
        "void Run(const phi::OneDNNContext& c) { "
        'PoolOneDNNHandler onednn_handler(ONEDNN_LIMIT, DataLayout::ONEDNN, "PoolMKLDNNHandler?"); '
        'bool use_mkldnn = Attr("use_mkldnn") && FLAGS_use_mkldnn; } '
        "REGISTER_OP_KERNEL(pool2d, MKLDNN, Place, Kernel); #endif"
    )
    tree.migrate("--rename-only", "--write")
    assert tree.snapshot() == renamed


def test_what_is_declared_elsewhere_stays(tree):
    run = tree.migrate(
        "--rename-only", "--write", sources=[tree.sources / "mkldnn/pool_mkldnn_op.cc"]
    )
    assert run.status == 1
    assert "PoolMKLDNNHandler is declared elsewhere" in run.err
    assert '#include "mkldnn/mkldnn_tools.h"' in tree.text("mkldnn/pool_onednn_op.cc")
    assert "PoolMKLDNNHandler onednn_handler" in tree.text("mkldnn/pool_onednn_op.cc")


def test_a_name_that_is_taken_stays(project):
    project.write("a.cc", "int mkldnn_size; int onednn_size;\n")
    project.migrate("--rename-only", "--write")
    assert project.text("a.cc") == "int mkldnn_size; int onednn_size;"


def test_a_file_is_never_overwritten(tree):
    tree.write("onednn/onednn_tools.h", "// mine\n")
    before = tree.snapshot()
    run = tree.migrate("--rename-only", "--write")
    assert (run.status, tree.snapshot()) == (2, before)
    assert "is taken" in run.err


def test_a_definition_keeps_the_name_that_a_header_declares(project):
    project.write("tools.h", "bool MKLDNNReady(int mkldnn_level);\n")
    path = project.write(
        "a.cc", '#include "tools.h"\nbool MKLDNNReady(int mkldnn_level) { return true; }\n'
    )
    assert project.migrate("--rename-only", "--write", sources=[path]).status == 1
    assert "bool MKLDNNReady(int onednn_level)" in project.text("a.cc")


def test_a_header_keeps_the_names_that_its_neighbour_uses(project):
    path = project.write("mkldnn_tools.h", "class MKLDNNTool {}; class MKLDNNSpare {};\n")
    project.write("user.cc", '#include "mkldnn_tools.h"\nMKLDNNTool tool;\n')
    run = project.migrate("--rename-only", "--write", sources=[path])
    assert project.text("onednn_tools.h") == "class MKLDNNTool {}; class OneDNNSpare {};"
    assert run.status == 1 and "user.cc:1:11:" in run.err


@pytest.mark.parametrize(
    ("base", "name"),
    [("", "UsesMKLDNN"), ("struct Base { virtual bool UsesMKLDNN() const; };", "UsesOneDNN")],
)
def test_an_override_changes_only_with_its_base(project, base, name):
    project.write("a.cc", base + "struct Op : Base { bool UsesMKLDNN() const override; };\n")
    project.migrate("--rename-only", "--write")
    assert f"bool {name}() const override" in project.text("a.cc")


def test_includes_in_angle_brackets(project):
    project.write("mkldnn_tools.h", "int mkldnn;\n")
    project.write("a.cc", "#include <mkldnn.hpp>\n#include <mkldnn_tools.h>\n")
    assert project.migrate("--rename-only", "--write").status == 0
    assert project.text("a.cc") == "#include <mkldnn.hpp> #include <onednn_tools.h>"
