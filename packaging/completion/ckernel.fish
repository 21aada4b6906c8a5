# Completes one of ckernel's commands, the one that this file is named after, from its own --help.
function __ckernel_commands --argument-names program
    $program --help 2>/dev/null | sed -nE '/^Commands:/,/^$/s/^  ([a-z-]+) +/\1\t/p'
end

function __ckernel_options
    set -l words (commandline -opc)
    set -l asked $words[1]
    contains -- "$words[2]" (__ckernel_commands $asked | cut -f1); and set -a asked $words[2]
    $asked --help 2>/dev/null | sed -nE 's/^  (-. \[ )?(--[a-z0-9-]+)( \])?( [^ ]+)?  +/\2\t/p'
end

set -l program (basename (status filename) .fish)
complete -c $program -n 'string match -q -- "-*" (commandline -ct)' -a '(__ckernel_options)'
complete -c $program -n "__fish_is_first_arg; and __ckernel_commands $program | string length -q" \
    -f -a "(__ckernel_commands $program)"
