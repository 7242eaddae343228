# shellcheck shell=bash
complete -o default -C 'hetbench complete' hetbench
