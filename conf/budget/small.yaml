defaults: [default, _self_]
calls: 500
dollars: 1
