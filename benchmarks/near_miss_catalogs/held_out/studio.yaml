# Model-labelled. A skill is its id, name and description. A request names the skill that does it, or none.
skills:
  publish_post: [Publish blog post, Publishes a draft on the company blog.]
  add_subtitles: [Add subtitles, Generates subtitles for a video and burns them in.]
  compress_video: [Video compression, Makes a video file smaller.]
  merge_pdfs: [merge_pdfs, Combines several PDF files into one.]
  add_watermark: [Watermark image, Stamps a logo onto a picture.]
  generate_image: [Image generator, Draws a picture from a text prompt.]
  start_stream: [Start live stream, Starts broadcasting to the channel.]
  mute_user: [Mute user, Stops a viewer from writing in the chat.]
  audience_stats: [Audience statistics, "Shows views, watch time and new followers."]
  license_music: [License music, Buys the right to use a track in a video.]
  share_folder: [Share folder, Gives a colleague access to a project folder.]
  suggest_titles: [Suggest headlines, Proposes catchy titles for an article.]
  pin_comment: [置顶评论, 把一条评论置顶到视频下方。]
  follow_account: [关注账号, 关注另一位创作者的账号。]
short:
  post an article on the blog: publish_post
  caption a video: add_subtitles
  reduce video size: compress_video
  combine PDFs: merge_pdfs
  put our logo on a photo: add_watermark
  draw a picture: generate_image
  go live: start_stream
  silence a viewer: mute_user
  how many views did we get: audience_stats
  buy rights to a song: license_music
  share a project folder: share_folder
  brainstorm titles: suggest_titles
  pin a comment: pin_comment
  压缩视频: compress_video
  take down a blog post:
  remove subtitles:
  split a PDF:
  remove a watermark:
  end the live stream:
  unmute a user:
  compose music:
  stop sharing a folder:
  describe an image:
  取消关注:
  删除评论:
  剪辑视频:
chatty:
  The editor has signed off on the launch article, so let's put it up on the blog.: publish_post
  Lots of people watch with the sound off. Can you get captions onto this clip?: add_subtitles
  This recording is 4 GB and the upload limit is one. Can you shrink it?: compress_video
  I have the contract in three separate PDFs and the client wants a single file.: merge_pdfs
  Some troll keeps spamming the chat, can you shut him up?: mute_user
  I need a picture of a fox reading a newspaper for tomorrow's newsletter.: generate_image
  Lina is joining the project and needs to get at the footage folder.: share_folder
  这条观众留言写得特别好，帮我放到评论区最上面。: pin_comment
  Legal says that yesterday's blog post has to come down straight away.:
  That's all for today, folks. Please stop the broadcast.:
  The freelancer has finished, so she shouldn't see the project folder any longer.:
  I muted the wrong person by mistake, let them talk again.:
  I only need page 3 of this PDF as a file of its own.:
  这个博主最近天天发广告，我不想再关注他了。:
quoting:
  "Suggest a headline for this: 'How we compress video and add subtitles at scale.'": suggest_titles
  'Draw "a robot starting a live stream"': generate_image
  "Translate into Greek: 'Please share the folder with me.'":
  'Is this polite? "Mute that user now and publish the post."':
other:
  Untertitel zum Video hinzufuegen: add_subtitles
  PDF-Dateien zusammenführen: merge_pdfs
  Livestream starten: start_stream
  publicar una entrada en el blog: publish_post
  comprimir un video: compress_video
  generar una imagen de un gato: generate_image
  tambahkan tanda air pada foto: add_watermark
  bagikan folder proyek: share_folder
  lihat statistik penonton: audience_stats
  Livestream beenden:
  Wasserzeichen entfernen:
  borrar una entrada del blog:
  dividir un PDF en dos:
  hentikan siaran langsung:
  berhenti mengikuti akun:
