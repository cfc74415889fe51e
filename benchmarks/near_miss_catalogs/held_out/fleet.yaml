# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  assign_driver: [Assign driver, Assigns a driver to a delivery route.]
  plan_route: [Route planner, Finds the fastest order of stops for a van.]
  locate_vehicle: [locate_vehicle, Returns the current GPS position of a truck.]
  schedule_service: [Schedule maintenance, Books a vehicle into the workshop for a service.]
  fuel_report: [Fuel consumption report, Reports how much fuel each vehicle used in a period.]
  import_customs: [File import declaration, Files a customs declaration for goods that enter the country.]
  freight_quote: [Freight quotes, Prices a shipment by weight and distance.]
  activate_card: [Activate fuel card, Activates a driver's fuel card.]
  load_container: [Book container, Reserves a sea container on a given sailing.]
  hire_driver: [Onboard driver, Registers a newly hired driver and checks their licence.]
  pay_toll: [Pay road toll, Pays the motorway toll for a trip.]
  summarize: [Summarize report, Shortens a long report or email to its main points.]
  open_gate: [打开仓库大门, 远程打开仓库的装卸门。]
  sign_delivery: [签收货物, 确认一批货物已经送达并签收。]
short:
  put a driver on a route: assign_driver
  optimize delivery stops: plan_route
  where is truck 12: locate_vehicle
  book a van service: schedule_service
  fuel usage by vehicle: fuel_report
  declare imported goods: import_customs
  get a freight price: freight_quote
  enable a fuel card: activate_card
  reserve a shipping container: load_container
  register a new driver: hire_driver
  pay the toll: pay_toll
  open the warehouse door: open_gate
  确认收货: sign_delivery
  查车辆位置: locate_vehicle
  unassign a driver:
  sell a vehicle:
  cancel a maintenance booking:
  file an export declaration:
  block a fuel card:
  release a container booking:
  dismiss a driver:
  pay a parking fine:
  order fuel:
  关闭仓库大门:
  拒收货物:
  注销加油卡:
chatty:
  Marek is free tomorrow, so give him the northern route.: assign_driver
  The customer has rung twice already. Where on earth is the truck with her pallets?: locate_vehicle
  Van 7 has done 30,000 km since its last oil change, can you get it into the workshop this week?: schedule_service
  How much would it cost to move two tonnes from Lyon to Milan?: freight_quote
  Our diesel bill looks huge. Which vans burned the most in May?: fuel_report
  I've got eighteen drops today and no idea which order to do them in.: plan_route
  We've just taken on Ana as a driver, please set her up and check her licence.: hire_driver
  送货的车已经到门口了，麻烦把仓库的门开一下。: open_gate
  Jo lost her fuel card at a rest stop, please stop it before someone uses it.:
  Marek is off sick, so take him off the northern route.:
  The order fell through and we don't need that container any more.:
  We were charged the toll twice on Tuesday and want one refunded.:
  Van 7 was in a crash this morning, I need to report the accident.:
  这批货外包装全湿了，我们不能收，退回去吧。:
quoting:
  "Summarize this: 'We assigned a new driver, booked a container and paid the road tolls.'": summarize
  "Give me the main points of the following: The van needs maintenance and the fuel card must be activated.": summarize
  'Translate "book container" into Dutch':
  "Check my grammar: We has filed the import declaration yesterday.":
other:
  Wo ist der Lkw gerade?: locate_vehicle
  Tankkarte aktivieren: activate_card
  Maut bezahlen: pay_toll
  asignar un conductor a la ruta: assign_driver
  reservar un contenedor: load_container
  informe de consumo de combustible: fuel_report
  jadwalkan servis kendaraan: schedule_service
  berapa ongkos kirim barang ini: freight_quote
  buka pintu gudang: open_gate
  Tankkarte sperren:
  Fahrer entlassen:
  cancelar la reserva del contenedor:
  cerrar la puerta del almacen:
  batalkan jadwal servis:
  jual truk lama:
