# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  publish_product: [Publish product, Lists a new product in the online shop.]
  create_coupon: [Create coupon, Generates a discount code with a value and an expiry date.]
  shipping_label: [Shipping labels, Prints a carrier's shipping label for an order.]
  shipping_rates: [get_shipping_rates, Compares what carriers charge for a parcel.]
  forecast_demand: [Demand forecasting, Predicts next month's sales of each product.]
  remove_background: [Remove background, Cuts the background out of a product photo.]
  write_description: [Write product description, Writes sales copy for a product from its features.]
  approve_return: [Approve return, Accepts a customer's request to return an item.]
  start_campaign: [Launch ad campaign, Starts a paid advertising campaign on social media.]
  add_subscriber: [Add newsletter subscriber, Signs a customer up for the newsletter.]
  validate_address: [Address validation, Checks that a postal address exists and corrects its format.]
  sales_tax: [Sales tax calculator, Calculates VAT or sales tax for an order. Does not file tax returns.]
  suspend_seller: [Suspend seller, Suspends a marketplace seller who breaks the rules.]
  extract_keywords: [Extract keywords, Picks the key terms out of a text.]
  detect_language: [Detect language, Identifies the language that a text is written in.]
  png_to_webp: [PNG to WebP, Converts PNG images to WebP.]
  stock_in: [商品入库, 登记到货商品的数量并增加仓库库存。]
  give_points: [发放会员积分, 给会员账户发放奖励积分。]
short:
  list a new product: publish_product
  make a discount code: create_coupon
  print a shipping label: shipping_label
  compare shipping costs: shipping_rates
  predict sales: forecast_demand
  remove a photo's background: remove_background
  product copywriting: write_description
  accept a return: approve_return
  run ads on Instagram: start_campaign
  newsletter signup: add_subscriber
  verify a postal address: validate_address
  calculate VAT: sales_tax
  ban a seller: suspend_seller
  convert png to webp: png_to_webp
  登记入库: stock_in
  给会员加积分: give_points
  生成优惠券: create_coupon
  unpublish a product:
  deactivate a coupon:
  void a shipping label:
  reject a return:
  pause an ad campaign:
  unsubscribe from the newsletter:
  file a tax return:
  reinstate a seller:
  convert webp to png:
  validate an email address:
  write a job description:
  商品出库:
  扣除会员积分:
  下架商品:
chatty:
  Black Friday is coming and I'd like a code that gives people 20% off until Monday.: create_coupon
  I've got a 3 kg box going to Toronto. Who's cheapest, UPS or FedEx?: shipping_rates
  We ran out of umbrellas last spring. How many are we likely to sell in April?: forecast_demand
  I shot these mugs on my kitchen table and it looks messy, I want just the mug on white.: remove_background
  The customer on order 7712 wants to send the jacket back and that's fine by me, go ahead.: approve_return
  This vendor keeps selling fake watches despite two warnings. Shut their shop for now.: suspend_seller
  Order 5530 is packed and ready, I just need the DHL label to stick on it.: shipping_label
  We have a new bamboo toothbrush, soft bristles, compostable. Can you write something catchy for its page?: write_description
  供应商今天送来了五百箱矿泉水，已经点过数了，帮忙录进仓库。: stock_in
  这位老顾客等了很久，给她的会员卡补偿五百积分吧。: give_points
  The SUMMER20 code leaked on Reddit and everybody is using it. Kill it now.:
  Our Facebook ads are burning money with no sales, please stop the campaign.:
  Mrs. Novak says she gets too many emails and wants off the newsletter.:
  The shoes came back clearly worn, so turn down that return request.:
  The seller has sent the missing documents, so lift the suspension.:
  We no longer make the red kettle, take it out of the shop.:
  我想查一下我的会员卡里现在还有多少积分。:
quoting:
  "What language is this? 'Bitte erstellen Sie einen Gutschein und drucken Sie das Versandetikett.'": detect_language
  "Pull the keywords out of this: We launched an ad campaign and created a coupon to publish our new product.": extract_keywords
  'Give me the key terms in "Sellers who approve returns quickly are rarely suspended"': extract_keywords
  提取这段话的关键词：“本月商品入库量上升，会员积分发放也创了新高。”: extract_keywords
  "Translate into Italian: 'Your return has been approved.'":
  "Fix the typos in this: 'Sign up for our newsleter and get a discount code.'":
other:
  Rabattcode erstellen: create_coupon
  Versandetikett drucken: shipping_label
  Wie viel Mehrwertsteuer faellt auf diese Bestellung an?: sales_tax
  Hintergrund aus dem Foto entfernen: remove_background
  publicar un producto nuevo en la tienda: publish_product
  aprobar una devolucion: approve_return
  lanzar una campaña de anuncios: start_campaign
  prever las ventas del proximo mes: forecast_demand
  buat kode diskon: create_coupon
  bandingkan ongkos kirim: shipping_rates
  tuliskan deskripsi produk: write_description
  periksa apakah alamat ini benar: validate_address
  Newsletter abbestellen:
  Gutschein löschen:
  rechazar una devolucion:
  detener la campaña de anuncios:
  hapus produk dari toko:
  aktifkan kembali akun penjual:
