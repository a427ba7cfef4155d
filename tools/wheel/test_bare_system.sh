#!/usr/bin/env bash
# Installs a wheel as an ordinary user of a Debian that has no LLVM and no C compiler, and runs the
# examples and the tools there. It needs root.
#
# Usage: test_bare_system.sh WHEEL ROOT PYTHON
set -euo pipefail
wheel=$1 root=$2 python=$3
examples=$(dirname "${BASH_SOURCE[0]}")/../../examples

if [[ ! -x $root/usr/bin/python3 ]]; then
  debootstrap --variant=minbase --include=python3,python3-venv bookworm "$root" >/dev/null
fi
rm -rf "$root/work"
mkdir "$root/work"
cp -r "$examples" "$root/work"
"$python" -m pip download --quiet --only-binary :all: --python-version 3.11 \
  --dest "$root/work/wheels" "$wheel"

cat >"$root/work/run.sh" <<'END'
set -eux
if command -v cc || command -v gcc || command -v ld || ls /usr/lib/*/libLLVM*; then exit 1; fi
cd /work
python3 -m venv venv
PATH=/work/venv/bin:$PATH
pip install --quiet --no-index --find-links wheels ferrule

for example in add sum mlp rnn add_const tiled_matmul; do python examples/$example.py; done
FERRULE_SIM=sm_86 python examples/add_const.py
for tool in compile import lsp opt query reduce run; do ferrule-$tool --version; done

python -c '
import numpy
from ferrule.graph import Graph, TensorType
print(Graph("square", lambda x: x * x, [TensorType("float32", ["n"])]))
numpy.save("x.npy", numpy.float32([3, 4]))' | ferrule-opt >square.mlir
ferrule-compile square.mlir -o amd.fer --target gfx942
for target in cpu sm_86; do
  ferrule-compile square.mlir -o square.fer --target $target
  FERRULE_SIM=sm_86 ferrule-run square.fer --input x.npy --output $target.npy
  python -c "import numpy; assert numpy.load('$target.npy').tolist() == [9, 16]"
done
END
chown -R 65534:65534 "$root/work"
unshare --mount --fork --mount-proc="$root/proc" chroot --userspec=65534:65534 "$root" \
  /usr/bin/env -i HOME=/work PATH=/usr/bin:/bin sh /work/run.sh
