# Completes ckernel's commands from their own --help. Anything else is completed as a file name.
_ckernel() {
  local program=${1/#\~\//$HOME/} current=$2 previous=$3 help commands words
  COMPREPLY=()
  help=$("$program" --help 2>/dev/null) || return
  commands=$(sed -nE '/^Commands:/,/^$/s/^  ([a-z-]+) .*/\1/p' <<<"$help")
  if ((COMP_CWORD > 1)) && [[ $commands ]] && grep -qxF -e "${COMP_WORDS[1]}" <<<"$commands"; then
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
  fi

  if [[ $current == -* ]]; then
    words=$(sed -nE 's/^  (-. \[ )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
  elif ((COMP_CWORD == 1)); then
    words=$commands
  elif [[ $previous == -* && $help == *" $previous "[NX]"  "* ]]; then
    compopt +o default # a number
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _ckernel ckbench ckconform ckgraph ckrun ckserve cktrain
