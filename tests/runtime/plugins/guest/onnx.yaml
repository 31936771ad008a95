- domain : com.example
  op_type : Windows
  op : windows
  inputs : [weight, x]
  outputs : [first, "", sums]
  attributes : {size : width}
  defaults : {width : 2}
  accepts : {mode : [sum], slope : [0.1]}

- {domain : com.example, op_type : Softplus, op : softplus, defaults : {beta : 2e0}}
