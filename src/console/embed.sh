#!/bin/sh
# Prints C that defines console_assets from the files that are named.
set -eu
echo '#include "console/assets.h"'
echo 'const struct asset console_assets[] = {'
for file; do
    echo "{\"${file##*/}\", (const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo "}, $(wc -c <"$file")},"
done
echo '{0}};'
