target: 85
comparator: ">="
