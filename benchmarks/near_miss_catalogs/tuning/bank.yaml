# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  open_account: [Open account, Opens a current or savings account for a new customer.]
  freeze_card: [Freeze card, Temporarily blocks a lost or stolen debit card.]
  transfer: [Domestic transfer, Sends money from the customer's account to another account in the same country.]
  get_balance: [get_balance, Returns the available balance of an account.]
  statement: [Account statements, Produces a PDF statement for a given month.]
  loan_quote: [Mortgage calculator, "Works out monthly repayments from the amount, rate and term."]
  dispute: [Dispute a charge, Opens a dispute about a card payment that the customer does not recognise.]
  raise_limit: [Increase credit limit, Requests a higher limit on a credit card.]
  buy_shares: [Buy shares, Places an order to buy a listed stock.]
  stock_quote: [Stock quotes, Latest price and daily change for a ticker.]
  add_payee: [Add payee, Saves a new recipient for future payments.]
  find_atm: [ATM finder, Finds the nearest cash machines and branches.]
  file_claim: [File car insurance claim, Files a claim after a car accident and collects photos of the damage.]
  sentiment: [Sentiment analysis, "Tells whether a customer's message is positive, negative or neutral."]
  redact: [Redact personal data, "Masks names, card numbers and addresses in a text."]
  standing_order: [Set up standing order, Creates a recurring payment. Does not handle international payments.]
  buy_fund: [申购基金, 按指定金额申购一只公募基金。]
  update_address: [修改联系地址, 更新客户在银行预留的通讯地址。]
short:
  open a savings account: open_account
  block my card: freeze_card
  send money: transfer
  account balance: get_balance
  download my bank statement: statement
  calculate mortgage payments: loan_quote
  contest a card payment: dispute
  raise my credit limit: raise_limit
  purchase stock: buy_shares
  share price of Apple: stock_quote
  nearest cash machine: find_atm
  anonymize a text: redact
  create a recurring payment: standing_order
  change my address: update_address
  查余额: get_balance
  买基金: buy_fund
  银行卡挂失: freeze_card
  close my account:
  unfreeze my card:
  cancel a transfer:
  lower my credit limit:
  sell shares:
  remove a payee:
  apply for a mortgage:
  file a health insurance claim:
  stop a standing order:
  set up a recurring international payment:
  withdraw my dispute:
  赎回基金:
  注销账户:
  修改手机号:
chatty:
  I think I left my wallet on the train, can you make sure nobody can use my debit card?: freeze_card
  There's a 59.99 payment to some company I've never heard of on my card. I didn't make it.: dispute
  How much have I got left in checking? Rent goes out tomorrow.: get_balance
  We're looking at a 320k house over 25 years at about 4.5%. What would that cost us each month?: loan_quote
  Someone reversed into my car at the supermarket and the bumper is hanging off. I'd like to claim for it.: file_claim
  I owe my brother 200 for the concert tickets, please send it to his account today.: transfer
  I've been reading about Nvidia and I'm convinced. Get me 15 shares at market price.: buy_shares
  My landlord wants proof of income, so I need the statements for January and February.: statement
  我上个月搬家了，银行的信还是寄到老地方，麻烦改成朝阳区建国路 88 号。: update_address
  手里有两万块闲钱，想买点沪深300指数基金。: buy_fund
  Good news, I found my card behind the sofa. Can you unblock it again?:
  I'm moving abroad next month and won't need this account any more, please shut it down.:
  Tesla has gone up enough for me, get rid of all my shares today.:
  I filed a claim for my car three weeks ago and heard nothing. What's its status?:
  I've quit the gym, so I don't want that monthly payment going out any more.:
  My card expires next month, could you send me a new one?:
  最近急用钱，把我那只基金全部卖掉吧。:
quoting:
  "Is this customer happy or angry? 'I asked you to freeze my card three times and you did nothing.'": sentiment
  "Remove the personal details from this: John Reed wants to transfer 500 to account 12345678 and raise his credit limit.": redact
  判断这条评论是好评还是差评：“申购基金太麻烦了，修改地址也要跑柜台。”: sentiment
  'What is the tone of this message: "Opening an account was so easy, thank you!"': sentiment
  "Summarize this: 'The customer disputes a charge of 40 euros and asks us to freeze her card.'":
  把这句话翻译成英文：我想申购一只基金。:
other:
  Ich möchte ein Konto eröffnen: open_account
  Wie hoch ist mein Kontostand?: get_balance
  Wo ist der naechste Geldautomat?: find_atm
  Aktien kaufen: buy_shares
  me robaron la tarjeta, quiero bloquearla: freeze_card
  transferir dinero a otra cuenta: transfer
  calcular la cuota de mi hipoteca: loan_quote
  quiero aumentar el limite de mi tarjeta: raise_limit
  berapa saldo rekening saya: get_balance
  saya mau buka rekening tabungan: open_account
  harga saham hari ini: stock_quote
  ajukan klaim asuransi mobil: file_claim
  Konto kündigen:
  Aktien verkaufen:
  desbloquear mi tarjeta:
  cancelar una transferencia:
  tutup rekening saya:
  turunkan limit kartu kredit:
