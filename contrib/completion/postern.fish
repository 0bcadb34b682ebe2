# fish completion for postern. The program knows its own commands and options, so this only asks.

function __postern_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l option (string match -r -- '^--[^=]+(?==)' "$typed")
    set typed (string replace -r -- '^--[^=]+=' '' "$typed")
    set -l lines ($words[1] --complete $words[2..] $option "$typed" 2>/dev/null)
    switch "$lines[1]"
        case :file
            set lines (__fish_complete_path "$typed")
        case :folder
            set lines (__fish_complete_directories "$typed")
        case ':command *'
            set -l first (math (string split ' ' $lines[1])[2] + 2)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) (commandline -ct))
            return
    end
    set -q option[1]; and set lines "$option="$lines
    string join \n -- $lines
end

complete -c postern -f -a '(__postern_complete)'
