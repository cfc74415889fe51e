# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  enroll: [Enroll in course, Registers a student for a course.]
  transcript: [Transcripts, Issues an official transcript of a student's grades.]
  borrow_book: [Borrow book, Checks a library book out to a student.]
  reserve_room: [Reserve study room, Books a group study room in the library.]
  grade_essay: [Grade essay, Marks an essay against a rubric and gives feedback.]
  plagiarism: [Plagiarism check, Compares a paper with published sources to find copied passages.]
  make_quiz: [Quiz generator, Creates multiple-choice questions from lecture notes.]
  find_papers: [search_papers, "Searches academic papers by topic, author or year."]
  cite: [Format citation, "Formats a reference in APA, MLA or Chicago style."]
  apply_scholarship: [Apply for scholarship, Submits a student's scholarship application.]
  timetable: [Exam timetable, Tells when and where each exam takes place.]
  report_repair: [Report a repair, Reports something broken in a dormitory to maintenance.]
  parking_permit: [Issue parking permit, Issues a campus parking permit for a car.]
  join_club: [Join club, Makes a student a member of a student club.]
  summarize: [Summarizer, Condenses a text into a few sentences.]
  solve_equation: [Solve equation, Solves algebraic equations step by step.]
  top_up: [校园卡充值, 为学生的校园一卡通充值。]
  check_in_dorm: [办理宿舍入住, 为新生分配床位并办理入住手续。]
short:
  sign up for a class: enroll
  request my transcript: transcript
  check out a library book: borrow_book
  book a study room: reserve_room
  mark an essay: grade_essay
  detect plagiarism: plagiarism
  generate a quiz: make_quiz
  find research articles: find_papers
  APA citation: cite
  scholarship application: apply_scholarship
  when is my exam: timetable
  get a parking pass: parking_permit
  solve for x: solve_equation
  top up my campus card: top_up
  饭卡充钱: top_up
  入住宿舍: check_in_dorm
  选课: enroll
  drop a course:
  return a library book:
  cancel a study room:
  write an essay:
  publish a paper:
  award a scholarship:
  reschedule an exam:
  revoke a parking permit:
  leave a club:
  change a grade:
  reserve a tennis court:
  校园卡挂失:
  办理退宿:
  退课:
chatty:
  My advisor says I need statistics before next year, so put me in STAT 201 for the autumn.: enroll
  I'm applying to grad school and they want an official record of all my grades.: transcript
  Four of us need somewhere quiet in the library tomorrow from 2 to 5 to work on our project.: reserve_room
  This student's paper reads nothing like her earlier work. Can you see if it was copied from somewhere?: plagiarism
  The radiator in my dorm room has been leaking since Sunday and the carpet is soaked.: report_repair
  I'm starting a thesis on coral bleaching and need to see what has been published since 2020.: find_papers
  Here are my slides from week 3, could you come up with ten questions to test the class?: make_quiz
  I've lost track completely, which day is the organic chemistry final and what room is it in?: timetable
  刚才在食堂刷卡发现没钱了，帮我往卡里充一百。: top_up
  我是今年的新生，刚到学校，想问下怎么领床位住进宿舍。: check_in_dorm
  STAT 201 is way too much with my job, I want out of it before the deadline.:
  I've finished with the two books I borrowed last month and want to hand them back.:
  Our group meeting is off, so we don't need the study room tomorrow any more.:
  I applied for the merit scholarship in May. Has there been a decision yet?:
  I got a parking ticket outside the gym and I think it's unfair, I want to appeal.:
  I never go to chess club any more, please take me off the member list.:
  我马上毕业了，校园卡里剩的钱能退给我吗？:
quoting:
  "Summarize this: 'Students must enroll in courses by Friday and apply for scholarships by June.'": summarize
  'Is this copied from somewhere? "To solve an equation is to find the values that make it true."': plagiarism
  "Give me a shorter version of the following: The library lets you borrow ten books and reserve a study room for two hours a day.": summarize
  总结一下这段通知：“新生请先办理宿舍入住，再到服务中心给校园卡充值。”: summarize
  "Translate into Korean: 'I would like to request my transcript.'":
  'Email my professor: "Could you grade my essay before Friday?"':
other:
  Ich will mich fuer einen Kurs anmelden: enroll
  ein Buch ausleihen: borrow_book
  Wann ist meine Prüfung?: timetable
  Gleichung loesen: solve_equation
  reservar una sala de estudio: reserve_room
  solicitar una beca: apply_scholarship
  buscar articulos cientificos: find_papers
  corregir y calificar un ensayo: grade_essay
  cek plagiarisme makalah: plagiarism
  saya mau pinjam buku perpustakaan: borrow_book
  buatkan soal pilihan ganda: make_quiz
  minta transkrip nilai: transcript
  Buch zurückgeben:
  vom Kurs abmelden:
  cancelar la reserva de la sala de estudio:
  darme de baja del club:
  kembalikan buku perpustakaan:
  batalkan izin parkir:
