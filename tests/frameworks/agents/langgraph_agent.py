"""A graph for LangGraph's server."""

from canned import words
from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph


async def answer(state):
    model = GenericFakeChatModel(messages=iter(["".join(words(state["messages"][-1].text))]))
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
