# Model-written. A card is an id, a name and a description. See benchmarks/conversions.py for the placeholders.
language:
  cards:
  - - '{a}_{b}_translation'
    - '{A} into {B}'
    - Renders {A} prose in natural {B}.
  - - '{a}_{b}'
    - '{a}_{b}'
    - Takes {A} documents and returns them in {B}.
  - - translate_{a}2{b}
    - translate_{a}2{b}
    - 把{甲}翻译成{乙}。只处理纯文本。
  - - doc_translate_{a}_{b}
    - 文档翻译
    - 提供从{甲}到{乙}的翻译服务。
  - - translate_{a}2{b}
    - '{A} to {B}'
    - Translates {A} into {B}.
  - - translator_{a}{b}
    - '{B} translator'
    - Produces a {B} version of any {A} text.
  english:
  - I have a document in {A} and need it in {B}
  - the original is {A} and the result should be {B}
  - translate "good morning" from {A} to {B}
  - is there anything that does {A} to {B} translation
  - turn my {A} notes into {B}
  - how do you say this {A} phrase in {B}
  - translate a report written in {A} into {B}
  - translate to {B} from {A}
  - '{a} to {b} translation'
  - convert {A} text to {B}
  - '{B} translation of a {A} article'
  - I need this {A} contract in {B}
  - 'Translate from {A} into {B}: the parcel was left at the door'
  - this email is in {A}, translate it to {B}
  - translate this {A} letter into {B}
  - I'm looking for an agent that translates {A} to {B}
  - translating {A} documents to {B}
  - render the following {A} in {B}
  - into {B}, from {A}
  - rewrite this {A} message in {B}
  - '{A} to {B}'
  chinese:
  - 翻译成{乙}，原文是{甲}
  - 把{甲}翻译成{乙}
  - '{甲}翻译成{乙}'
  - 找一个{甲}转{乙}的翻译工具
  - 用{乙}翻译这段{甲}
  - '{甲}译{乙}'
  - '{甲}翻{乙}'
  - 把“你好”从{甲}翻译成{乙}
  - 这份{甲}合同需要翻译成{乙}
  - 做{甲}到{乙}的翻译
  - 把这段{甲}翻成{乙}
  - '{甲}转{乙}'
format:
  cards:
  - - '{a}2{b}'
    - '{甲}转{乙}'
    - 把{甲}文件转换成{乙}格式。
  - - '{a}To{b}'
    - '{A} to {B} converter'
    - Turns {A} into {B}, quickly and without loss.
  - - '{a}_{b}_converter'
    - 格式转换
    - 将{甲}转为{乙}。
  - - convert_{a}_{b}
    - '{A} converter'
    - Takes {A} and returns {B}.
  english:
  - a tool that converts {A} files to {B} files
  - '{a}2{b}'
  - save this {A} as {B}
  - '{A} to {B} converter'
  - '{A} => {B}'
  - transform {A} data into {B}
  - I want to convert the attached {A} to {B}
  - get a {B} version of this {A}
  - export {A} to {B}
  - make a {B} from this {A}
  chinese:
  - 我有一个{甲}，需要{乙}
  - '{甲}到{乙}的转换'
  - 将这个{甲}文件转为{乙}
  - '{甲}转{乙}的工具'
  - 从{甲}生成{乙}
