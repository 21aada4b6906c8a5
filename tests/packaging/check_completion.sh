#!/usr/bin/env bash
# Holds bash completion against the commands in folder $1, whose --help it reads.
PATH=$1:$PATH
source "$(dirname "$0")/../../packaging/completion/ckernel.bash"
status=0

# expect OFFERED WORD... completes the last word.
expect() {
  local offered=$1
  shift
  COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
  _ckernel "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  [[ ${COMPREPLY[*]} == "$offered" ]] && return
  echo "'$*' offers '${COMPREPLY[*]}', and not '$offered'"
  status=1
}

for path in "$1"/ck*; do
  complete -p "${path##*/}" >/dev/null || status=1
  expect --version "${path##*/}" --vers
done
expect "--top-k --top-p" ckrun model --top
expect --max-tokens ckrun --prompt text --max-t
expect --adapter ckrun model --ada
expect "" ckrun ""
expect "--api-key --api-key-file" ckserve model --api
expect lower ckgraph lo
expect --mode ckgraph lower model --mod
expect "" ckgraph check --mod
expect "" ckgraph lower lo
exit $status
