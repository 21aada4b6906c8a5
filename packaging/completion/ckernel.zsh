#compdef ckbench ckconform ckgraph ckrun ckserve cktrain
# Completes ckernel's commands from their own --help. Anything else is completed as a file name.
local program=${~words[1]} help
local -a commands_shown options_shown
help=$($program --help 2>/dev/null) || return
commands_shown=(${(f)"$(sed -nE '/^Commands:/,/^$/s/^  ([a-z-]+) +/\1:/p' <<<$help)"})
if ((CURRENT > 2 && ${commands_shown[(I)${(b)words[2]}:*]})); then
  help=$($program $words[2] --help 2>/dev/null)
fi

if [[ $PREFIX == -* ]] && ! compset -P 1 '*='; then
  options_shown=(${(f)"$(sed -nE 's/^  (-. \[ )?(--[a-z0-9-]+)( \])?( [^ ]+)?  +/\2:/p' <<<$help)"})
  _describe -o option options_shown
elif ((CURRENT == 2 && $#commands_shown)); then
  _describe command commands_shown
else
  _files
fi
