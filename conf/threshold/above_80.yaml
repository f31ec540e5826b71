target: 80
comparator: ">"
