# The map of Murphy's figure 2 in the short form: ten cells in four corridors, each cell with a
# symbol of its own. The paper's text gives the first two corridors; here the others close a ring.
#
#   h g f e
#   i     d
#   j a b c

sensors:
  symbol: {symbols: [a, b, c, d, e, f, g, h, i, j]}

corridors:
  corridor_1: {length: 3, direction: east, emits: [a, b, c]}
  corridor_2: {length: 2, direction: north, emits: [d, e]}
  corridor_3: {length: 3, direction: west, emits: [f, g, h]}
  corridor_4: {length: 2, direction: south, emits: [i, j]}

joins:
  - [corridor_1, corridor_2]
  - [corridor_2, corridor_3]
  - [corridor_3, corridor_4]
  - [corridor_4, corridor_1]

success: 0.9
