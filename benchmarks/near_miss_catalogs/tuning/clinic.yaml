# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  book_appointment: [Book appointment, Schedules a visit with a doctor at the clinic.]
  refill: [Refill prescription, Renews a patient's repeat prescription and sends it to the pharmacy.]
  lab_results: [Lab results, Retrieves a patient's blood test results.]
  admit_patient: [Admit patient, Admits a patient to a ward and assigns a bed.]
  interactions: [Drug interaction checker, Checks whether two or more medicines are safe to take together.]
  verify_insurance: [Verify insurance, Confirms that a patient's health plan covers a treatment.]
  transcribe: [Transcribe dictation, Turns a doctor's voice recording into text.]
  icd_codes: [ICD-10 coding, Assigns diagnosis codes to a clinical note.]
  triage: [Symptom triage, Assesses symptoms and says how urgently to seek care.]
  create_referral: [Create referral, Refers a patient to a specialist.]
  send_bill: [Send bill, Sends a patient the bill for a visit.]
  order_supplies: [Order supplies, "Orders gloves, syringes and other medical supplies from the wholesaler."]
  add_allergy: [Record allergy, Adds an allergy to a patient's chart.]
  simplify: [Plain-language rewrite, Rewrites a medical text so that a patient can understand it.]
  import_records: [Import records, Imports a patient's records from another provider.]
  sick_note: [Issue sick note, Writes a certificate of illness for an employer.]
  book_vaccine: [预约疫苗接种, 为居民预约流感等疫苗的接种时间。]
  rent_wheelchair: [租借轮椅, 为患者办理轮椅的租借。]
short:
  make a doctor's appointment: book_appointment
  renew my prescription: refill
  get blood test results: lab_results
  admit a patient: admit_patient
  check drug interactions: interactions
  check insurance coverage: verify_insurance
  transcribe a recording: transcribe
  find diagnosis codes: icd_codes
  assess my symptoms: triage
  refer to a cardiologist: create_referral
  invoice a patient: send_bill
  buy more syringes: order_supplies
  add an allergy: add_allergy
  doctor's note for work: sick_note
  预约打疫苗: book_vaccine
  借轮椅: rent_wheelchair
  查化验结果: lab_results
  cancel an appointment:
  stop a prescription:
  order a blood test:
  discharge a patient:
  buy health insurance:
  withdraw a referral:
  pay my bill:
  return supplies:
  remove an allergy:
  export patient records:
  read text aloud:
  取消疫苗预约:
  归还轮椅:
  办理出院:
chatty:
  My knee has been bothering me for weeks, is there any chance I could see Dr. Okafor on Thursday?: book_appointment
  I'm down to my last three blood pressure tablets and need some more sent to the usual pharmacy.: refill
  I had blood drawn on Monday and I'm a bit anxious. Have the numbers come back yet?: lab_results
  I'm on warfarin and I've got a headache. Is it OK to take ibuprofen with it?: interactions
  Mr. Diaz in the ER needs to stay overnight, please find him a bed on the cardiac ward.: admit_patient
  The MRI is going to be expensive, so can you find out if her Aetna plan will pay for it?: verify_insurance
  We're almost out of medium gloves in room 4, get another twenty boxes.: order_supplies
  My son has had a fever of 39.5 since last night and now a rash. Do we need to go to the hospital?: triage
  我爸今年七十了，想给他约一针流感疫苗，周末最好。: book_vaccine
  我妈脚崴了走不了路，医院能借一辆轮椅用两天吗？: rent_wheelchair
  Something came up at work and I can't come on Thursday, please drop my appointment.:
  Mrs. Lee is doing much better and can go home today. Start her discharge.:
  The test showed that he isn't allergic to penicillin after all, so take that off his chart.:
  I was billed twice for the same visit and I'd like the money back.:
  I'm switching to another practice, please send all my records over to them.:
  We ordered the wrong size of syringes yesterday, can you cancel that order?:
  孩子这两天感冒了，周六约的疫苗先不打了，帮我取消。:
quoting:
  "Put this in simple words: 'The patient was admitted to the ward and referred to a nephrologist.'": simplify
  'Which ICD codes fit this note? "Refilled prescription for type 2 diabetes, booked follow-up appointment."': icd_codes
  "Rewrite so that a patient understands it: Lab results show elevated creatinine and a possible drug interaction.": simplify
  把这段话改写得通俗易懂：“建议择期预约疫苗接种，必要时租借轮椅。”: simplify
  "Translate into Polish: 'Please book an appointment to refill your prescription.'":
  "Make a poster that says 'Verify your insurance at the front desk'":
other:
  Ich brauche einen Termin beim Arzt: book_appointment
  Sind meine Blutwerte schon da?: lab_results
  Patient stationaer aufnehmen: admit_patient
  Krankschreibung ausstellen: sick_note
  renovar mi receta: refill
  puedo tomar estos dos medicamentos juntos: interactions
  derivar al paciente a un especialista: create_referral
  comprobar si el seguro cubre el tratamiento: verify_insurance
  buat janji dengan dokter: book_appointment
  lihat hasil tes darah saya: lab_results
  pesan sarung tangan dan jarum suntik: order_supplies
  kirim tagihan ke pasien: send_bill
  Arzttermin absagen:
  Patient entlassen:
  anular mi cita con el medico:
  pagar mi factura:
  batalkan janji dokter:
  hapus data alergi pasien:
