# Model-written. A card is an id, a name and a description. See benchmarks/conversions.py for the placeholders.
language:
  cards:
  - - mt_{a}_{b}
    - Machine translation ({A} → {B})
    - Fast neural machine translation.
  - - '{a}2{b}'
    - '{甲}转{乙}'
    - 输入{甲}文本，输出{乙}译文。
  - - localize_{b}_from_{a}
    - Localize
    - Translates into {B} from {A}, keeping the formatting.
  - - '{a}-to-{b}'
    - '{A}-{B} translator'
    - Professional translation of business texts from {A} to {B}.
  - - translate{A}To{B}
    - Translate {A} to {B}
    - Give it {A} text and get {B} back.
  - - fanyi_{a}_{b}
    - 翻译助手
    - 将{甲}文档译为{乙}。
  english:
  - put this {A} paragraph into {B}
  - '{A} to {B} translator'
  - I need a {B} version of this {A} text
  - translation into {B} of {A} documents
  - our {A} website has to be translated to {B}
  - translate from {A} to {B}
  - '{A} -> {B}'
  - make a {B} copy of my {A} slides
  - get this {A} manual translated into {B}
  - I want to translate some {A} text to {B}
  - take {A} input and return {B}
  - give me the {B} for this {A} text
  - my customer wrote in {A} and I want to read it in {B}
  - '{A}-to-{B} translation'
  - translate {A} into {B}
  - '{A} to {B} translation'
  - translate {A} to {B}
  - a translator from {A} into {B}
  - translate_{a}2{b}
  - localize these {A} strings to {B}
  - what does this {A} sentence mean in {B}
  chinese:
  - '{甲}到{乙}的翻译'
  - '{甲}资料译成{乙}'
  - 由{甲}译入{乙}
  - 有没有能把{甲}翻译为{乙}的智能体
  - 把下面的{甲}改写成{乙}
  - 我有一篇{甲}文章，想要{乙}版本
  - 将{甲}译为{乙}
  - 把{甲}邮件转换成{乙}
  - 这句{甲}用{乙}怎么说
  - 从{甲}翻译到{乙}
  - 需要{甲}至{乙}的翻译服务
  - 给我这份{甲}文件的{乙}版
format:
  cards:
  - - '{a}_to_{b}'
    - '{A} to {B}'
    - Converts a {A} file into {B}.
  - - '{a}-to-{b}'
    - '{A} → {B}'
    - Reads {A} and writes it out as {B}.
  - - '{a}2{b}'
    - '{a}2{b}'
    - Convert {A} files to {B}.
  - - make_{b}_from_{a}
    - '{B} from {A}'
    - Creates a {B} file from a {A} file.
  english:
  - convert to {B} from {A}
  - '{A} to {B} conversion'
  - I have a {A} and need a {B}
  - turn my {A} into a {B}
  - convert {A} to {B}
  - convert this {A} file into {B}
  - generate {B} out of {A}
  - I need this {A} file in {B} format
  - my {A} has to become a {B}
  - change the format from {A} to {B}
  chinese:
  - '{甲}转{乙}'
  - '{甲}文件怎么变成{乙}'
  - 把这份{甲}另存为{乙}
  - 把{甲}转换成{乙}
  - 把{甲}导出为{乙}格式
