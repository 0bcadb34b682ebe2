#!/bin/sh
# Checks that each folder of src/ includes only from itself and from the folders it may use.
set -eu
cd "${srcdir:-$(dirname "$0")/..}/src"

may_use() {
    case $1 in
    base) echo ;;
    proto) echo base ;;
    policy) echo base proto ;;
    config) echo base proto policy ;;
    store | sandbox) echo base proto policy config ;;
    net) echo base proto policy config store ;;
    broker) echo base proto policy config store net ;;
    skill | console) echo base proto policy config store net broker sandbox ;;
    cli | helper) echo base proto policy config store net broker sandbox skill console ;;
    *) echo "src/$1 has no place in $0; add one" >&2 && return 1 ;;
    esac
}

status=0
for folder in */; do
    folder=${folder%/}
    below=$(may_use "$folder")
    allowed=$(echo "$folder $below" | sed 's/ *$//; s/ /|/g')
    if grep -rn --include='*.[ch]' '^ *# *include *"' "$folder" | grep -Ev "\"($allowed)/[a-z0-9_]+\\.h\""; then
        echo "src/$folder may include only from: $folder $below" >&2
        status=1
    fi
done
exit $status
