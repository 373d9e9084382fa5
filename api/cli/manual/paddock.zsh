#compdef paddock
# Completion for paddock(1).

# Completes what follows a command such as "paddock tenant".
_paddock_after() {
    local -a verbs specs
    case $1 in
    # <VERBS>
    *) return 1 ;;
    esac

    if (( $#verbs == 0 )); then
        _arguments -S : '--help[list the flags]' $specs
    elif (( CURRENT > 2 )); then
        shift words
        (( CURRENT-- ))
        _paddock_after "$1 $words[1]"
    elif [[ $PREFIX == -* ]]; then
        [[ $1 != paddock ]] || specs=('--version[print the version]')
        _arguments : '--help[list the commands]' $specs
    else
        _describe -t commands command verbs
    fi
}

_paddock_after paddock
