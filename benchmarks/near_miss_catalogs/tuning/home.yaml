# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  lock_door: [Lock door, Locks a smart lock.]
  lights_on: [Turn on lights, Switches on the lights in a room.]
  thermostat: [Thermostat, Sets the target temperature of the heating or air conditioning.]
  play_music: [Play music, "Plays a song, album or playlist on a speaker."]
  set_alarm: [Set alarm, Sets a wake-up alarm for a given time.]
  weather: [Weather, Current conditions and a seven-day forecast for any city.]
  recipes: [Recipe ideas, Suggests recipes from the ingredients that you have.]
  add_to_list: [Add to shopping list, Puts an item on the household shopping list.]
  order_taxi: [Order a taxi, Books a ride from one address to another.]
  reserve_table: [Reserve a table, Makes a restaurant reservation for a date and a number of guests.]
  send_sms: [Send text message, Sends an SMS to a contact.]
  news: [News briefing, Reads out today's headlines on a topic.]
  tts: [Text to speech, Reads a text aloud and returns an audio file.]
  en2es: [English to Spanish, Translates English text into Spanish.]
  track_parcel: [Parcel tracking, Shows where a parcel is and when it will arrive.]
  subscribe: [Subscribe to podcast, Follows a podcast and downloads its new episodes.]
  pay_power: [缴纳电费, 为家庭电表账户缴纳电费。]
  start_vacuum: [开始扫地, 让扫地机器人开始清扫指定的房间。]
short:
  lock the front door: lock_door
  lights on in the kitchen: lights_on
  set the temperature to 21: thermostat
  play some jazz: play_music
  wake me at 7: set_alarm
  will it rain tomorrow: weather
  what can I cook: recipes
  call a cab: order_taxi
  book a restaurant: reserve_table
  text my mom: send_sms
  latest headlines: news
  translate to Spanish: en2es
  where is my package: track_parcel
  vacuum the living room: start_vacuum
  交电费: pay_power
  明天天气怎么样: weather
  帮我叫辆车: order_taxi
  unlock the door:
  turn off the lights:
  stop the music:
  delete my alarm:
  clear the shopping list:
  cancel my taxi:
  cancel a restaurant reservation:
  read my text messages:
  speech to text:
  translate Spanish to English:
  send a parcel:
  unsubscribe from a podcast:
  缴纳水费:
  停止扫地:
chatty:
  I just got into bed and realised I never locked up downstairs, can you do it?: lock_door
  It's freezing in here, could you bump the heating up to 23 or so?: thermostat
  I've got half a cabbage, some eggs and leftover rice. Any ideas for dinner?: recipes
  My flight is at 6 so I need to be up by 3:30, don't let me oversleep.: set_alarm
  It's our anniversary on Friday. Get us a table for two at Luigi's around eight.: reserve_table
  We're out of milk again, put it on the list would you.: add_to_list
  We're thinking of hiking near Denver on Saturday. Should I pack a rain jacket?: weather
  I need to get from the office to the airport in about twenty minutes, can you get me a car?: order_taxi
  家里猫把猫粮弄得客厅到处都是，让机器人去打扫一下。: start_vacuum
  收到短信说电表快欠费了，帮我充两百块。: pay_power
  The cleaner is outside and has no key, can you open the front door for her?:
  We can't make it to Luigi's on Friday after all, please call off the booking.:
  Tomorrow's a holiday so I don't need the 6:30 alarm, switch it off.:
  I already bought the milk, so take it off the shopping list.:
  I don't feel like cooking tonight, order us a pizza from the place on the corner.:
  These shoes don't fit. I want to send the parcel back to the shop.:
  我想看看上个月家里一共用了多少度电。:
quoting:
  "Translate into Spanish: 'Please lock the door and turn on the lights.'": en2es
  'Text Sam "I ordered a taxi, reserve a table for eight"': send_sms
  "Read this aloud: The weather tomorrow will be sunny with a light breeze.": tts
  给妈妈发条短信：“我已经交过电费了，别担心。”: send_sms
  "Translate into Japanese: 'Where is my parcel?'":
  "Count the words in this: 'Play music and set an alarm for seven.'":
other:
  Mach das Licht im Wohnzimmer an: lights_on
  Wie wird das Wetter morgen in Hamburg?: weather
  Stell einen Wecker auf sieben Uhr: set_alarm
  Wo ist mein Paket?: track_parcel
  pon algo de musica: play_music
  reservar una mesa para cuatro: reserve_table
  pide un taxi al aeropuerto: order_taxi
  añade pan a la lista de la compra: add_to_list
  kunci pintu depan: lock_door
  bagaimana cuaca besok di Jakarta: weather
  bayar tagihan listrik: pay_power
  berita terbaru hari ini: news
  Mach das Licht aus:
  Tischreservierung stornieren:
  abre la puerta:
  cancela mi taxi:
  matikan lampu kamar:
  hapus alarm saya:
