target: 90
comparator: ">="
