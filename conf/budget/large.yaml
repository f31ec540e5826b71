defaults: [default, _self_]
calls: 10000
dollars: 25
