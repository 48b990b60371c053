# Three floors, from the bottom up. Only one room tells the first floor from the second.
floors:
  ground:
    map: ../office/map.yaml
    places:
      # A point names the place around it.
      lift: [2, 7]
      stairwell: [1.5, 10]
      meeting_room: [8.5, 8]
      kitchen: [14.5, 8]
      laboratory: [23, 11]
      # A polygon makes a place of its own.
      dock: [[24.5, 4], [26, 4], [26, 6], [24.5, 6]]
  first:
    map: first.yaml
    elevation: 3.5
    places: &landing
      lift: [2, 7]
      stairwell: [1.5, 10]
  second:
    map: second.yaml
    elevation: 7
    places: *landing

lifts:
  lift:
    # The middle of the cabin in each floor's map frame, facing its door: [x, y, yaw].
    stops: {ground: [2, 7, 0], first: [2, 7, 0], second: [2, 7, 0]}

stairs:
  west_stairs:
    stops: {ground: [1, 9], first: [1, 9], second: [1, 9]}
    radius: 0.8
