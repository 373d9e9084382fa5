# shellcheck shell=bash
# Completion for paddock(1). It needs bash 4.3, and nothing of the package bash-completion.

# For a command such as "paddock tenant", sets the caller's `verbs`; or else its `flags` and
# `operands`, to what each takes. The last of `operands` stands for all later ones.
_paddock_describe() {
    verbs=''
    case $1 in
    # <VERBS>
    *) return 1 ;;
    esac
}

# Sets the caller's `words` to those up to the cursor, joined again where bash has cut at = or :.
_paddock_read_words() {
    local piece rest=${COMP_LINE:0:COMP_POINT}
    words=('')
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if [[ $rest == [[:space:]]* ]]; then
            [[ -z ${words[0]} ]] || words+=('')
            rest=${rest#"${rest%%[![:space:]]*}"}
        fi
        words[-1]+=${rest:0:${#piece}}
        rest=${rest:${#piece}}
    done
}

# Paths are left to bash, which knows how to quote them.
_paddock_offer() {
    case $1 in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words\ *) mapfile -t COMPREPLY < <(IFS=' ' compgen -W "${1#words }" -- "$2") ;;
    esac
}

_paddock() {
    local command=paddock verbs word flag='' flags_ended=''
    local -a words operands
    local -A flags
    _paddock_read_words
    _paddock_describe "$command"
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ -n $verbs ]]; then
            command+=" $word"
            _paddock_describe "$command" || return 0
        elif [[ -n $flag ]]; then
            flag='' # this is its value
        elif [[ -n $flags_ended || $word != -?* ]]; then
            ((${#operands[@]} == 1)) || operands=("${operands[@]:1}")
        elif [[ $word == -- ]]; then
            flags_ended=yes
        elif [[ ${flags[$word]-switch} != switch ]]; then
            flag=$word
        fi
    done

    word=${words[-1]}
    if [[ -n $verbs ]]; then
        [[ $word == -* ]] || verbs=${verbs%% -*}
        _paddock_offer "words $verbs" "$2"
    elif [[ -n $flag ]]; then
        _paddock_offer "${flags[$flag]}" "$2"
    elif [[ -n $flags_ended || $word != -* ]]; then
        _paddock_offer "${operands[0]}" "$2"
    elif [[ $word == --*=* ]]; then
        _paddock_offer "${flags[${word%%=*}]-}" "$2"
    else
        local IFS=' '
        _paddock_offer "words ${!flags[*]}" "$2"
    fi
}

complete -F _paddock paddock
