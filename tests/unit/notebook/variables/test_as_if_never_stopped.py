"""A restored kernel behaves as one that never stopped."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.kernels import SAVE

CASES = {
    "a function sees a changed global": ("k = 1\ndef f(): return k", "k = 2; f()"),
    "a function sets a global": ("n = 0\ndef f():\n global n; n += 1", "f(); n"),
    "closures share a variable": (
        "def make():\n n = 0\n def up():\n  nonlocal n; n += 1\n return up, lambda: n\nup, get = make(); up()",
        "up(); get()",
    ),
    "a closure calls itself": (
        "def make():\n def f(n): return n and n + f(n - 1)\n return f\nf = make()",
        "f(4)",
    ),
    "classes": (
        "class A:\n n = []\n def f(self): return 1\n"
        "class B(A):\n @property\n def p(self): return super().f() + k\nb = B()",
        "k = 2; A.n.append(1); b.p, type(b) is B, isinstance(b, A), b.n",
    ),
    "data classes, enums and tuples": (
        "import dataclasses, enum, typing\nclass E(enum.Enum): A = 1\nclass T(typing.NamedTuple): x: int\n"
        "@dataclasses.dataclass(frozen=True, slots=True)\nclass D: e: E; t: T = T(1)\nd = {D(E.A): 1}",
        "[k.e is E.A for k in d], d[D(E.A)], dataclasses.replace(D(E.A), t=T(2))",
    ),
    "a decorated function": (
        "import functools, contextlib\n@functools.cache\ndef f(n): return n + k\n"
        "@contextlib.contextmanager\ndef c(): yield k",
        "k = 3\nwith c() as x: print(x, f(1))",
    ),
    "an exception with its own arguments": (
        "class E(Exception):\n def __init__(self, a, b): super().__init__(a + b); self.a = a\ne = E(1, 2)",
        "e, e.a",
    ),
    "an object that forwards attributes": (
        "class W:\n def __init__(self, x): self.x = x\n"
        " def __getattr__(self, n): return getattr(self.x, n)\nw = W([1])",
        "w.count(1)",
    ),
    "random states, also through a method": (
        "import random, numpy as np\nfrom random import random as r\nfrom numpy.random import rand\n"
        "random.seed(1); np.random.seed(2); g = np.random.default_rng(3); r(); rand(); g.random()",
        "r(), random.random(), rand(), np.random.rand(), g.random()",
    ),
    "folder, environment, path and submodules": (
        "import os, sys, xml.dom.minidom\nos.chdir('/usr'); os.environ['PATH'] += ':/x'; os.environ['A'] = 'b'\n"
        "sys.path.insert(0, '/y'); env = os.environ",
        "env['C'] = 'd'; os.getcwd(), [os.environ[n] for n in ('PATH', 'A', 'C')], sys.path[0], xml.dom.minidom.Node",
    ),
    "a patched library": (
        "import html, functools, fractions\nold = html.escape\n@functools.wraps(old)\ndef new(x): return old(x) + '!'\n"
        "html.escape = new; fractions.Fraction.twice = property(lambda self: 2 * self)",
        "html.escape('<'), fractions.Fraction(1, 4).twice",
    ),
    "settings of libraries": (
        "import decimal, warnings, numpy as np, pandas as pd\ndecimal.getcontext().prec = 3\n"
        "warnings.simplefilter('error', UserWarning); "
        "np.set_printoptions(precision=2); pd.set_option('display.precision', 1)",
        "print(decimal.Decimal(1) / 3, np.array([1 / 3]), pd.Series([1 / 3])); warnings.warn('x')",
    ),
    "a log file": (
        "import logging\nlogging.basicConfig(filename='log', filemode='w', level=20, format='%(message)s!')\n"
        "logging.info('a')",
        "logging.info('b'); open('log').read()",
    ),
    "a module of the user's": (
        "open('mine.py', 'w').write('seen = []; rate = 1')\nimport mine\nfrom mine import seen\n"
        "seen.append(1); setattr(mine, 'rate', 2)",
        "seen.append(2); mine.seen, mine.rate",
    ),
    "a module of the user's, with defaults, a class and a folder that was left": (
        "source = 'class D(dict):\\n n = 0; __getattr__ = dict.__getitem__\\nc = D(a=1)\\ndef f(c=c): return c.a'\n"
        "open('mine.py', 'w').write(source)\nimport mine, os\n"
        "mine.c['a'] = 5; setattr(mine.D, 'n', 3); os.chdir('/usr')",
        "mine.c['a'] += 1; mine.f(), mine.D.n",
    ),
    "an import that was timed": ("%%time\nimport xml.dom.pulldom", "xml.dom.pulldom.PullDOM"),
    "a closed file, and the last result": ("with open('f', 'w') as f: pass\n41", "_ + 1, f.closed, f.name"),
    "the count, the inputs and a function's source": (
        "import inspect\ndef f(): return 'mine'",
        "get_ipython().execution_count, In[1], inspect.getsource(f)",
    ),
    "arrays of objects, buffers and files": (
        "import numpy as np\no = np.array([[], 'a', 3], object); v = o[1:]\n"
        "b = bytearray(4); w = np.frombuffer(b, 'u1')[1:]\n"
        "m = np.memmap('m', 'u1', 'w+', shape=4); part = m[2:]; m[3] = 5",
        "v[0] = 'b'; w[0] = 7; part[0] = 9; m.flush(); o, b, open('m', 'rb').read()",
    ),
    "unusual arrays": (
        "import numpy as np\na = np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2) * 2; v = a[::-1, 1]\n"
        "r = np.zeros(2, 'i4,f8'); x = r['f1']; k = np.ma.array(a, mask=a > 9); e = a[:0]; z = np.array(5)\n"
        "w = np.lib.stride_tricks.sliding_window_view(v, 2, 0); "
        "t = np.array(['2020'], 'M8[D]'); t.flags.writeable = False",
        "v += 1; x[1] = 2; a.strides, a.base, a, r, k, e, z, w, w.flags.writeable, t, t.flags.writeable",
    ),
    "pandas copies before it writes": (
        "import pandas as pd\ndf = pd.DataFrame({'a': [1, 2], 'b': ['x', 'y']}); s = df['a']; top = df[:1]\n"
        "alone = pd.Series([3, 4]); index = pd.Index(alone); when = pd.date_range('2020', periods=2, tz='UTC')",
        "s.iloc[0] = 9; top.iloc[0, 1] = 'z'; alone.iloc[0] = 0; df, s, top, index, when",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_case(notebook, case):
    before, after = CASES[case]
    unbroken, restored = notebook.both_ways([before], [after])
    assert restored == unbroken
    assert unbroken[0] and "Error" not in unbroken[0]


START = """
import random, numpy as np
random.seed(0); np.random.seed(0)
class Box:
    def __init__(self, held): self.held = held
    def __repr__(self): return f"Box({self.held!r})"
def change(x):
    if isinstance(x, np.ndarray): x += np.random.randint(9)
    elif isinstance(x, list): x.append(random.random()); change(x[0])
    elif isinstance(x, Box): change(x.held)
    elif callable(x): change(x())
def show(x):
    if isinstance(x, list): return [show(each) for each in x]
    return show(x.held) if isinstance(x, Box) else show(x()) if callable(x) else repr(x)
def cut(x, how): return how(x) if isinstance(x, np.ndarray) else x
base = np.arange(24).reshape(4, 6); a = base; b = [1]; c = Box(b); d = lambda: base
"""
STATEMENTS = [
    *("{0} = {1}", "{0} = [{1}, {2}]", "{0} = Box({1})", "{0} = (lambda x: lambda: x)({1})", "change({0})"),
    *("{0} = lambda: base", "base = base + 1", "{0} = base", "change({1})"),
    *(
        f"{{0}} = cut({{1}}, lambda x: {how})"
        for how in ("x.T", "x[::-1]", "x[1:]", "x.copy()", "x.ravel()[::2]")
    ),
]
NAMES = st.sampled_from("abcd")
CELLS = st.lists(st.builds(str.format, st.sampled_from(STATEMENTS), NAMES, NAMES, NAMES), max_size=8)
SHOW = "[show(x) for x in (a, b, c, d, base)], [x is y for x in (a, b, c, d) for y in (a, b, c, d)]"


@settings(max_examples=20)
@given(CELLS, CELLS, CELLS)
def test_generated_sessions_that_are_saved_twice(new_notebook, first, second, third):
    last = [*third, "for x in (a, b, c, d): change(x)", SHOW]
    unbroken = new_notebook().kernel(START, *first, *second, *last)[-1]
    notebook = new_notebook()
    notebook.kernel(START, *first, SAVE)
    notebook.kernel("pass", *second, SAVE)
    assert notebook.kernel("pass", *last)[-1] == unbroken
    assert "Error" not in unbroken
