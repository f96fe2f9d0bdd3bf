"""Source to source: what is rewritten, what is left alone, and what bad input gets."""

import os
import re
import stat
from pathlib import Path

import pytest
from support import TOOL, run

PREAMBLE = re.compile(rb'(#include <mgpu\w*\.h>\r?\n)*#line 1 "[^\n]*\n')


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def translate(folder, source, *flags):
    write(folder, {"app.cu": source})
    run([TOOL, "app.cu", "-o", "out.cu", *flags], cwd=folder)
    return PREAMBLE.sub(b"", (folder / "out.cu").read_bytes(), count=1).decode("latin-1")


def check_marked(folder, marked, *flags):
    """Translates `marked` without its marks, and expects each to have become its edit."""
    edits = {"@D": ", mgpu_part mgpu_ = {}", "@P": ", mgpu_part mgpu_", "@B": " MGPU_OFFSET_BLOCKS(mgpu_);",
             "@A": "MGPU_ALLOCATES; ", "@(": "MGPU_FOR_EACH_DEVICE(", "@)": ")", "@cuda": "mgpu"}
    marks = re.compile("|".join(map(re.escape, edits)))
    source = marks.sub(lambda mark: "cuda" if mark[0] == "@cuda" else "", marked)
    got, wanted = translate(folder, source, *flags), marks.sub(lambda mark: edits[mark[0]], marked)
    assert got == wanted, f"\n{got}\ninstead of\n{wanted}"


@pytest.mark.parametrize("marked", [
    "__global__ void k(int *p@D) {@B p[blockIdx.x] = gridDim . x; }",
    "static void __global__ __launch_bounds__(64, 2) k(int *p, int n = f(1, 2)@D) noexcept {@B}",
    "__global__ void k(int *p@D // why\n)\n{@B\n}",
    "template <class T, int N = 2> __global__ void k(pair<T, T> p@D) {@B}",
    "template <class T> __global__ void k(T *p@D) {@B}\ntemplate <> __global__ void k<a<b>>(a<b> *p@P) {@B}",
    "template <class T> __global__ void k(T@D);\ntemplate <typename T> __global__ void k(T t@P) {@B}",
    "__global__ void k(const F *, unsigned@D);\n__global__ void k(const F *__restrict__ p, unsigned n@P) {@B}",
    "__global__ void k(int a@D); __global__ void k(float@D); __global__ void k(float b@P) {@B}\n"
    "__global__ void k(int b@P) {@B} __global__ void k(int@P);",
    "namespace a::b { __global__ void k(int@D); }\nnamespace a { namespace b { __global__ void k(int n@P) {@B} } }",
    "namespace a { __global__ void k(int@D) {@B} }\nnamespace { __global__ void k(int@D) {@B} }",
    "#if A\n__global__ void k(long n@D) {@B\n#else\n__global__ void k(int n@D) {@B\n#endif\n}\n"
    "__global__ void next(int@D) {@B}",
    "__global__ void k(int@D);\n#if A\n__global__ void k(int a@P) {@B}\n#else\n__global__ void k(int b@P) {@B}\n#endif",
    "#if 0\nit isn't { C++ k <<<\n#else\n__global__ void k(int@D) {@B}\n#endif",
    "__global__ void k(int@D) {@B int i = blockIdx.x; auto f = [=] { return i; }; }",
    "__global__ void k(S s@D) {@B extern __shared__ int a[]; struct T *t; a[blockIdx.x] = s.gridDim; }",
    "__global__ void k(int@D) {@B} void f() { dim3 gridDim(4); s.k = 1; @cudaFuncSetCacheConfig(k, c); }",
    "__glo\\\nbal__ void k(int@D) {@B} /\\\n* __global__ void j(int) {} *\\\n/ // \\\n__global__ void i(int) {}",
    'auto s = R"x(")" __global__ void j(int) {})x"; char c = \'"\'; int n = 1\'0; __global__ void k(int@D) {@B}',
])
def test_rewrites_kernel(folder, marked):
    check_marked(folder, marked)


@pytest.mark.parametrize("parameters", ["()", "(void)", "( void )"])
def test_rewrites_empty_parameters(folder, parameters):
    text = translate(folder, f"__global__ void k{parameters} {{}}")
    assert re.fullmatch(r"__global__ void k\( ?mgpu_part mgpu_ = {} ?\) { MGPU_OFFSET_BLOCKS\(mgpu_\);}", text)


@pytest.mark.parametrize("source", [
    "template <class... A> __global__ void k(A... a) {}",
    "__global__ void k(int) {} void (*p)(int) = k;",
    "__global__ void k(int) {}\n#define ALIAS k",
    "__global__ void k(int) {} void f() { assert(cudaFuncGetName(&name, k)); }",
    "__global__ void k(int);",
    "__global__ void k(int); __global__ void k(float) {}",
    "__global__ void k(const A); __global__ void k(const B) {}",
    "__global__ void k(long); __global__ void k(long long) {}",
    "__global__ void k(a::x); __global__ void k(a::y) {}",
    "#define C const\n__global__ void k(C A); __global__ void k(C B) {}",
    "namespace a { __global__ void k(int); } namespace b { __global__ void k(int) {} }",
    "namespace a { __global__ void k(int); } __global__ void a::k(int) {}",
    "#if A\n__global__ void k(int);\n#endif\n__global__ void k(int) {}",
    "__global__ void k(int) {} void k(float) {}",
    "__global__ void k(int *) {} template <class T> __global__ void k(T *, dim3) {}",
    "__global__ void k(pair<A, B>) {} __global__ void k(int a = 1 < 2, S s = {}) {}",
    "__global__ void k(void) {} __global__ void k(S) {}",
    "template <class T> __global__ void k(T) {} template __global__ void k<int>(int);",
    "template <> __global__ void k<int>(int) {}",
    "struct S { friend __global__ void k(S); }; __global__ void k(S) {}",
    "void f() { __global__ void k(int); } __global__ void k(int) {}",
    'extern "C" __global__ void k(int) {}',
    '#ifdef __cplusplus\nextern "C" {\n#endif\n__global__ void k(int) {}\n}',
    '#define C_API extern "C"\nC_API __global__ void k(int) {}',
    "__global__ void k(int a\n#if B\n, int b\n#endif\n) {}",
    "#define NONE\n__global__ void k(NONE) {}",
    "#define k other\n__global__ void k(int) {}",
    "#define DEFINE __global__ void k(int) {}",
    "WRAP(__global__ void k(int) {})",
    "__global__ void k(dim3 gridDim) { f(gridDim.x); }",
    "__global__ void k(int) { dim3 blockIdx; }",
    "#define OWN uint3 blockIdx\n#define DECLARE OWN;\n__global__ void k(int) { DECLARE }",
    "namespace a { __constant__ dim3 gridDim; __global__ void k(int) { f(gridDim.x); } }",
    "#define blockIdx swizzled()\n__global__ void k(int) { f(blockIdx.x); }",
    "__global__ void k(int) { [] { return blockIdx.x; }(); }",
    "__global__ void k(F *f) { *f = [=] __device__ { return I; }; }\n#define I J\n#define J blockIdx.x",
    "#define LATER(code) save([=] { code; })\n__global__ void k(int) { LATER(f(blockIdx.x)); }",
    "__global__ void k(int) { struct S { int i = blockIdx.x; }; }",
    "__global__ void k(int) {\n#if A\n}\n#else\nint gridDim; }\n#endif\n;",
    '__global__ void k(int) {\n#include "body.inc"\n}',
    "__global__ void k(int) { puts(__PRETTY_FUNCTION__); }",
    "__global__ void k(int) { child<<<1, 1>>>(); cudaMalloc(&p, 1); }",
    "__global__ void k(int) <% %> void f() { k<<<1, 1>>>(1); }",
    "__global__ void k(int) { never closed",
])
def test_leaves_kernel_alone(folder, source):
    check_marked(folder, source)


@pytest.mark.parametrize("marked", [
    "@(k<<<1, 2>>>()@);",
    "@(k << < dim3(1, 2), n >> 1, 0, s >> > (a, {1, 2})@);",
    "@(k<<<a > b ? 1 : 2, /* >>> */ f<g<h<int>>>::n>>> // c\n (x)@);",
    "@(k<<<f<g<h<int>>>(1), 2>>>(x)@);",
    "@(::a::b<1>::k<2, (5 > 3), c<d>><<<1, 2>>>(x)@);",
    "if (a) @((*k)<<<1, 2>>>(x)@); else @(t.all[i]->k<<<1, 2>>>(x)@);",
    "for (;; @(pick(i)<<<1, 2>>>(x)@), i++) return @(k<<<1, 2>>>([] { @cudaFree(0); })@);",
    "\n#define L(k, ...) @(k##_kernel<<<1, 2>>>(__VA_ARGS__)@); @((k)<<<1, 2>>>()@)\nL(a, 1);",
    "\n#define L @((*k)<<<1, 2>>>()@)\n#define M(k)@((k)<<<1, 2>>>()@)\n",
    "\n#define HALF k<<<1, 2>>>\nHALF(x);",
    "k<<<1,\n#if A\n2\n#else\n3\n#endif\n>>>(x);",
    "assert((k<<<1, 2>>>(), 1));",
    "\n#define SAY(x) puts(#x)\n#define SHOW(x) SAY(x)\n#define L k<<<1, 2>>>()\nSHOW(L);",
    'puts("k<<<1, 2>>>(x)"); operator<<<T>(a, v<w<x<y>>>(1));',
    "if (x) { @Aint e = @cudaMalloc(&p, 4) + @cudaMalloc(&q, 4); } else @cudaMalloc(&p, 8);",
    "\n#define CHECK(e) report(e, #e)\nint n; @ACHECK(cudaMalloc(&p, 4));",
    "\n#define OTHERWISE else\nif (x) g(); OTHERWISE @cudaMalloc(&p, 4); do g(); while (@cudaMalloc(&p, 4));",
    "@A@cudaMalloc(&p, 4); if (::@cudaFree(p)) puts(cudaGetErrorString(e)); cudaMallocSomething(1);",
    "\n#define CHECK(e) do { if ((e) != 0) printf(\"%d\", __LINE__); } while (0)\nCHECK(@cudaFree(p));",
    "\n#define CHECK(e) report(e, #e)\n#define OUTER(e) CHECK(e)\nCHECK(cudaFree(p)); OUTER(cudaFree(p));",
    "\n#define CHECK(e) assert(!(e))\nCHECK(cudaFree(p)); UNSEEN(cudaFree(p));",
    "\n#define CAT(a) a##cudaFree(p)\n#define cudaMalloc mine\ncudaMalloc(&p, 4);",
    "mgpuFree(p); cudaFree(p);",
    "\n#define CALL(cudaFree) cudaFree(p)\n#warning cudaMalloc(p) or k<<<1, 2>>>()\n",
    "\n#if 0\n# - if only\n#endif\n@cudaFree(p);",
])
def test_host_code(folder, marked):
    check_marked(folder, f"void f() {{ {marked} }}")


def test_the_sources_above_seed_the_fuzzer(folder):
    corpus = Path(os.environ.get("TEST_CORPUS", folder))
    tests = (test_rewrites_kernel, test_leaves_kernel_alone, test_host_code)
    sources = [row if isinstance(row, str) else row[0] for test in tests for row in test.pytestmark[0].args[1]]
    write(corpus, {f"seed{n}": re.sub(r"@[ADPB()]?", "", source) for n, source in enumerate(sources)})
    assert "__global__" in (corpus / "seed0").read_text()


def test_keeps_signatures_on_request(folder):
    check_marked(folder, "__global__ void k(int) {} void f() { @(k<<<1, 1>>>(1)@); }", "--keep-signatures")


def test_knows_macros_of_the_command_line(folder):
    check_marked(folder, "__global__ void k(int) {} __global__ void j(int@D) {@B}", "-DA=1,k=other")


@pytest.mark.parametrize("_name, start, newline, end", [
    ("BOM", b"\xef\xbb\xbf", b"\n", b"\n"), ("CRLF", b"", b"\r\n", b"\r\n"), ("CR", b"", b"\r", b"\r"),
    ("no final newline", b"", b"\n", b"")
])
def test_keeps_every_other_byte(folder, _name, start, newline, end):
    lines = [b"#define L \\", b"  @(k<<<1, 1>>>(0)@)", b"// Gr\xf6\xdfe", b"__global__ void k(int@D) {@B}", b"#endif"]
    marked = start + newline.join(lines) + end
    wanted = (marked.replace(b"@(", b"MGPU_FOR_EACH_DEVICE(").replace(b"@)", b")")
              .replace(b"@D", b", mgpu_part mgpu_ = {}").replace(b"@B", b" MGPU_OFFSET_BLOCKS(mgpu_);"))
    assert translate(folder, re.sub(rb"@.", b"", marked)).encode("latin-1") == wanted


def test_a_second_translation_changes_nothing(folder):
    once = translate(folder, "__global__ void k(int) {} void f() { k<<<1, 1>>>(1); }")
    assert translate(folder, once) == once


def test_follows_headers(folder):
    write(folder, {"a/k.cuh": '#pragma once\n#include "../a/plain.h"\n#include <k.inc>\n', "a/plain.h": "int x;",
                   "b/k.inc": '#include "../a/k.cuh"\n__global__ void k(int) {}', "b/unchanged.h": "int y;"})
    text = translate(folder, '#include "a/k.cuh"\n#include <unchanged.h>\n#include "absent.h"', "-I", "b", "-MF", "d")
    assert text == '#include "out.headers/k.mgpu.cuh"\n#include <unchanged.h>\n#include "absent.h"'
    copies = {path.name: path.read_text() for path in (folder / "out.headers").iterdir()}
    assert copies == {
        "k.mgpu.cuh": '#line 1 "a/k.cuh"\n#pragma once\n#include "plain.mgpu.h"\n#include "k.mgpu.inc"\n',
        "plain.mgpu.h": '#line 1 "a/../a/plain.h"\nint x;',
        "k.mgpu.inc": '#line 1 "b/k.inc"\n#include "k.mgpu.cuh"\n'
                      "__global__ void k(int, mgpu_part mgpu_ = {}) { MGPU_OFFSET_BLOCKS(mgpu_);}"}
    rule = (folder / "d").read_text().replace("\\\n", "").splitlines()[0]
    assert rule.split() == ["out.cu:", "app.cu", "a/k.cuh", "a/../a/plain.h", "b/k.inc", "b/unchanged.h"]


def test_keeps_headers_of_one_name_apart(folder):
    write(folder, {"a/k.h": "__global__ void a(int) {}", "b/k.h": "__global__ void b(int) {}"})
    first, second = re.findall('"(.*)"', translate(folder, '#include "a/k.h"\n#include "b/k.h"'))
    assert "void a(" in (folder / first).read_text() and "void b(" in (folder / second).read_text()


@pytest.mark.parametrize("_name, header, flags", [
    ("computed include", "#include NAME\n__global__ void k(int) {}", []),
    ("__has_include", '#if __has_include("x.h")\n#endif\n__global__ void k(int) {}', []),
    ("pre-included", "__global__ void k(int) {}", ["-include", "k.h"])
])
def test_leaves_a_header_that_cannot_move(folder, _name, header, flags):
    write(folder, {"k.h": header})
    check_marked(folder, '#include "k.h"\n__global__ void k(float) {} __global__ void j(int@D) {@B}', *flags)


def test_leaves_a_kernel_that_other_files_may_declare(folder):
    write(folder, {"k.h": "#pragma once\n__global__ void k(int);"})
    check_marked(folder, '#include "k.h"\n__global__ void k(int) {}')


def test_prints_without_an_output_file(folder):
    write(folder, {'a "b".cu': "void f() { cudaFree(0); }"})
    assert run([TOOL, 'a "b".cu'], cwd=folder).stdout == (
        '#include <mgpu.h>\n#include <mgpu_calls.h>\n#line 1 "a \\042b\\042.cu"\nvoid f() { mgpuFree(0); }')


@pytest.mark.parametrize("command, status, message", [
    ("missing.cu -o out.cu", 1, "missing.cu: No such file"),
    ("folder.cu -o out.cu", 1, "folder.cu: Is a directory"),
    ("utf16.cu -o out.cu", 1, "utf16.cu: not text"),
    ("huge.cu -o out.cu", 1, "huge.cu: larger than 256 MiB"),
    ("brackets.cu -o out.cu", 1, "brackets.cu:2: nested more than 1024 deep"),
    ("conditionals.cu -o out.cu", 1, "conditionals.cu:1025: nested more than 1024 deep"),
    ("0.h -o out.cu", 1, "200.h:1: #include nested more than 200 deep"),
    ("app.cu -o app.cu", 1, "over the source app.cu"),
    ("app.cu -o link.cu", 1, "over the source app.cu"),
    ("app.cu -o k.h", 1, "over the source k.h"),
    ("app.cu -o absent/out.cu", 1, "cannot write absent/out.cu"),
    ("app.cu -o folder.cu", 1, "cannot write folder.cu"),
    ("app.cu -o blocked.cu", 1, "cannot write blocked.headers/k.mgpu.h"),
    ("app.cu -o", 2, "-o needs a value"),
    ("app.cu -o out.cu -MF out.cu", 2, "-MF needs -o, with the name of another file"),
    ("app.cu -o - -MF rules", 2, "-MF needs -o"),
    ("app.cu app.cu", 2, "one source file"),
    ("--bogus", 2, "unknown option --bogus"),
    ("no-such-compiler app.cu", 127, "cannot run no-such-compiler"),
])
def test_refuses(folder, command, status, message):
    write(folder, {"app.cu": '#include "k.h"', "k.h": "__global__ void k() {}", "folder.cu/x": "", "huge.cu": "",
                   "utf16.cu": "int x;".encode("utf-16"), "brackets.cu": "\n" + "(" * 2000, "blocked.headers": "",
                   "conditionals.cu": "#if A\n" * 2000, "out.cu": "old",
                   **{f"{n}.h": f'#include "{n + 1}.h"' for n in range(202)}})
    os.truncate(folder / "huge.cu", 257 << 20)
    (folder / "link.cu").symlink_to("app.cu")

    def state():
        return {path: stat.S_ISREG(path.stat().st_mode) and path.stat().st_mtime_ns for path in folder.rglob("*")}

    before = state()
    done = run([TOOL, *command.split()], cwd=folder, status=status)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout, done.stderr
    assert state() == before
