# The two corridors of Murphy, "Representing hierarchical POMDPs as DBNs" (2002), table by table.
#
#     corridor_1      corridor_2
#   [ a | b | c ] <-> [ d | e ]
#
# A state that a table does not name stays where it is.

levels: [corridor, cell]
actions: [left, right]
sensors:
  symbol: {symbols: [a, b, c, d, e]}

# Section 4.3.1: every move within a corridor has this one chance, which is learned from them all.
parameters: {success: 0.9}

states:
  corridor_1: {model: three_cells, pose: [0, 0]}
  corridor_2: {model: two_cells, pose: [3, 0]}

start: {corridor_1/1: 0.25, corridor_1/3: 0.25, corridor_2/1: 0.25, corridor_2/2: 0.25}

# Section 4.1: the next corridor, once this one has finished.
horizontal:
  right: {corridor_1: {corridor_1: 0.1, corridor_2: 0.9}}
  left: {corridor_2: {corridor_1: 0.9, corridor_2: 0.1}}

# Section 4.3.2: the cell that is entered depends on the cell that was left.
doors:
  - {action: right, from: corridor_1/3, to: corridor_1, at: 3}
  - {action: right, from: corridor_1/3, to: corridor_2, at: 1}
  - {action: right, from: corridor_2/2, to: corridor_2, at: 2}
  - {action: left, from: corridor_1/1, to: corridor_1, at: 1}
  - {action: left, from: corridor_2/1, to: corridor_1, at: 3}
  - {action: left, from: corridor_2/1, to: corridor_2, at: 1}

models:
  three_cells:
    states:
      1: {emits: a, pose: [0, 0]}
      2: {emits: b, pose: [1, 0]}
      3: {emits: c, pose: [2, 0]}
    entry: {any: {1: 0.5, 3: 0.5}}  # figure 3
    exit:  # section 4.2
      right: {3: 0.9}
      left: {1: 0.9}
    horizontal:  # section 4.3.1
      right: {1: {1: 1 - success, 2: success}, 2: {2: 1 - success, 3: success}}
      left: {2: {1: success, 2: 1 - success}, 3: {2: success, 3: 1 - success}}

  two_cells:
    states:
      1: {emits: d, pose: [0, 0]}
      2: {emits: e, pose: [1, 0]}
    entry: {any: {1: 0.5, 2: 0.5}}
    exit:
      right: {2: 0.9}
      left: {1: 0.9}
    horizontal:
      right: {1: {1: 1 - success, 2: success}}
      left: {2: {1: success, 2: 1 - success}}
