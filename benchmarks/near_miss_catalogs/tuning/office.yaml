# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  create_user: [Create user, Creates a user account in the company directory.]
  delete_user: [Delete user, Deletes a user account from the company directory.]
  list_users: [List users, Lists the user accounts in the company directory.]
  create_ticket: [createTicket, Opens a support ticket.]
  close_ticket: [closeTicket, Closes a support ticket.]
  upload_file: [Upload file, Uploads a file to the shared drive.]
  download_file: [Download file, Downloads a file from the shared drive.]
  translate_en2zh: [translate_en2zh, Translate English text into Chinese.]
  translate_zh2en: [translate_zh2en, Translate Chinese text into English.]
  pdf2docx: [pdf2docx, Convert PDF files to Word documents.]
  ocr: [ocr, Reads text from scanned images. Does not handle handwriting or tables.]
  summarize: [summarize, 对文章进行摘要。不支持会议纪要生成。]
  legal_qa: [Legal questions, "Answers questions about employment law, but cannot give tax advice."]
  send-invoice: [send-invoice, Send an invoice to a customer.]
  get_forecast: [get_forecast, 查询城市的天气预报]
  hr_assistant: [HR assistant, "I am your friendly HR helper. I can look up holiday balances, explain benefits and update your bank details."]
short:
  add a new user: create_user
  remove a user account: delete_user
  show all users: list_users
  raise a support ticket: create_ticket
  mark a ticket as resolved: close_ticket
  put a file on the shared drive: upload_file
  fetch a file from the drive: download_file
  把英文翻译成中文: translate_en2zh
  把中文翻译成英文: translate_zh2en
  英译中: translate_en2zh
  translate this into English: translate_zh2en
  translate to Chinese from English: translate_en2zh
  turn this PDF into a Word file: pdf2docx
  read the text in a scanned image: ocr
  summarize an article: summarize
  explain my benefits: hr_assistant
  北京明天会下雨吗: get_forecast
  will it snow in Tokyo?: get_forecast
  rename a user:
  reopen a ticket:
  delete a file:
  translate English to French:
  translate:
  send:
  hello:
  turn this Word file into a PDF:
  convert PDF to PNG:
  read handwritten text from this image:
  识别手写文字:
  generate meeting minutes:
  advice on my taxes:
  send a rocket to the moon:
  best restaurants in Shanghai, China:
  do not send the invoice:
chatty:
  Priya starts on Monday and she'll need an account in the directory.: create_user
  Tom left last week, so please get rid of his account.: delete_user
  The printer works again, so ticket 4410 can be closed.: close_ticket
  "Task: send the March invoice to Globex": send-invoice
  I need an English version of this Chinese text: translate_zh2en
  Can my employer make me work on public holidays under employment law?: legal_qa
  I changed banks, can you update where my salary goes?: hr_assistant
  Tom is on sabbatical, so just suspend his account for six months.:
  We sent Globex the wrong invoice, can you void it?:
  I have a photo of my grandmother's handwritten letter, can you type it up?:
quoting:
  "Translate into Chinese: the weather forecast for the city": translate_en2zh
  "Summarize: The admin created a user, opened a ticket and uploaded a file.": summarize
other:
  Benutzer löschen: delete_user
  Benutzer anlegen: create_user
  cerrar el ticket de soporte: close_ticket
  subir un archivo: upload_file
  unduh berkas dari drive: download_file
  Datei umbenennen:
